//! How values are laid out in a message: little-endian integers, and a count before each list.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};

use crate::Signal;

pub(super) trait Field: Sized {
    fn put(&self, out: &mut BytesMut);
    fn take(body: &mut Bytes) -> Option<Self>;
}

impl<const N: usize> Field for [u8; N] {
    fn put(&self, out: &mut BytesMut) {
        out.put_slice(self);
    }
    fn take(body: &mut Bytes) -> Option<Self> {
        let array = *body.first_chunk()?;
        body.advance(N);
        Some(array)
    }
}

macro_rules! integer_fields {
    ($($integer:ty),*) => {$(
        impl Field for $integer {
            fn put(&self, out: &mut BytesMut) {
                self.to_le_bytes().put(out);
            }
            fn take(body: &mut Bytes) -> Option<Self> {
                Field::take(body).map(Self::from_le_bytes)
            }
        }
    )*};
}
integer_fields!(u8, u32, u64);

/// Milliseconds in 32 bits, so that adding one to the time cannot overflow.
impl Field for Duration {
    fn put(&self, out: &mut BytesMut) {
        u32::try_from(self.as_millis()).unwrap_or(u32::MAX).put(out);
    }
    fn take(body: &mut Bytes) -> Option<Self> {
        Some(Self::from_millis(u32::take(body)?.into()))
    }
}

impl Field for Signal {
    fn put(&self, out: &mut BytesMut) {
        out.put_u8(self.native().as_raw() as u8);
    }
    fn take(body: &mut Bytes) -> Option<Self> {
        let number = i32::from(u8::take(body)?);
        [Self::Interrupt, Self::Terminate, Self::Kill].into_iter().find(|signal| signal.native().as_raw() == number)
    }
}

fn put_bytes(bytes: &[u8], out: &mut BytesMut) {
    (bytes.len() as u32).put(out);
    out.put_slice(bytes);
}

impl Field for Bytes {
    fn put(&self, out: &mut BytesMut) {
        put_bytes(self, out);
    }
    fn take(body: &mut Bytes) -> Option<Self> {
        let length = u32::take(body)? as usize;
        (length <= body.len()).then(|| body.split_to(length))
    }
}

impl Field for OsString {
    fn put(&self, out: &mut BytesMut) {
        put_bytes(self.as_bytes(), out);
    }
    fn take(body: &mut Bytes) -> Option<Self> {
        Some(Self::from_vec(<Bytes as Field>::take(body)?.to_vec()))
    }
}

impl Field for PathBuf {
    fn put(&self, out: &mut BytesMut) {
        put_bytes(self.as_os_str().as_bytes(), out);
    }
    fn take(body: &mut Bytes) -> Option<Self> {
        OsString::take(body).map(Self::from)
    }
}

impl<A: Field, B: Field> Field for (A, B) {
    fn put(&self, out: &mut BytesMut) {
        self.0.put(out);
        self.1.put(out);
    }
    fn take(body: &mut Bytes) -> Option<Self> {
        Some((A::take(body)?, B::take(body)?))
    }
}

impl<T: Field> Field for Vec<T> {
    fn put(&self, out: &mut BytesMut) {
        (self.len() as u32).put(out);
        self.iter().for_each(|item| item.put(out));
    }
    fn take(body: &mut Bytes) -> Option<Self> {
        (0..u32::take(body)?).map(|_| T::take(body)).collect()
    }
}
