//! One connection to the keeper's socket, which never blocks.

use std::io::{self, IoSlice, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use bytes::{Buf, BytesMut};
use rustix::event::{PollFd, PollFlags};

use crate::Error;
use crate::wire::{self, Reply, Request};

pub(super) struct Peer {
    stream: UnixStream,
    inbox: BytesMut,
    outbox: BytesMut,
    greeted: bool,
    /// No more comes from it.
    ended: bool,
    /// No more reaches it. What it sent before it went away is still read.
    deaf: bool,
}

impl Peer {
    pub(super) fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        let is_ours = supermux_environment::is_same_user(&stream)?;
        let mut peer = Self {
            stream,
            inbox: BytesMut::new(),
            outbox: wire::preamble(),
            greeted: false,
            ended: false,
            deaf: false,
        };
        if !is_ours {
            peer.dismiss(Error::Unauthorized);
        }
        Ok(peer)
    }

    pub(super) fn poll_fd(&self, has_more: bool) -> PollFd<'_> {
        let mut flags = PollFlags::empty();
        flags.set(PollFlags::IN, !self.ended);
        flags.set(PollFlags::OUT, !self.deaf && (has_more || !self.outbox.is_empty()));
        PollFd::new(&self.stream, flags)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended
    }

    pub(super) fn is_finished(&self) -> bool {
        self.ended && self.outbox.is_empty()
    }

    /// Whether all that was sent has been taken.
    pub(super) fn is_ready(&self) -> bool {
        !self.deaf && self.outbox.is_empty()
    }

    pub(super) fn read(&mut self, buffer: &mut [u8]) {
        if self.ended {
            return;
        }
        match self.stream.read(buffer) {
            Ok(count @ 1..) => self.inbox.extend_from_slice(&buffer[..count]),
            Err(error) if is_transient(&error) => {}
            _ => self.ended = true,
        }
    }

    /// The next request that has arrived whole. Nonsense or another version ends the connection.
    pub(super) fn next_request(&mut self, limit: usize) -> Option<Request> {
        self.parse(limit).unwrap_or_else(|error| {
            self.dismiss(error);
            None
        })
    }

    pub(super) fn send(&mut self, reply: &Reply) {
        reply.encode(&mut self.outbox);
        self.flush();
    }

    /// Sends straight from `bytes`, and copies only what the socket does not take. Only when ready.
    pub(super) fn send_journal(&mut self, bytes: &[u8]) {
        let prefix = wire::journal_prefix(bytes.len());
        let written = self.write(&[IoSlice::new(&prefix), IoSlice::new(bytes)]);
        if !self.deaf {
            let mut rest = Buf::chain(&prefix[..], bytes);
            rest.advance(written);
            bytes::BufMut::put(&mut self.outbox, rest);
        }
    }

    /// Stops listening, also to what has arrived, and leaves it a last word.
    pub(super) fn dismiss(&mut self, reason: Error) {
        self.ended = true;
        self.inbox = BytesMut::new();
        let _ = self.stream.shutdown(Shutdown::Read);
        self.send(&Reply::Failed(reason));
    }

    pub(super) fn flush(&mut self) {
        if self.outbox.is_empty() {
            return;
        }
        let mut outbox = std::mem::take(&mut self.outbox);
        outbox.advance(self.write(&[IoSlice::new(&outbox)]));
        if !self.deaf && !outbox.is_empty() {
            self.outbox = outbox;
        }
    }

    fn write(&mut self, parts: &[IoSlice<'_>]) -> usize {
        self.stream.write_vectored(parts).unwrap_or_else(|error| {
            self.deaf |= !is_transient(&error);
            0
        })
    }

    fn parse(&mut self, limit: usize) -> Result<Option<Request>, Error> {
        if !self.greeted {
            if self.inbox.len() < wire::PREAMBLE {
                return Ok(None);
            }
            wire::check_preamble(&self.inbox.split_to(wire::PREAMBLE))?;
            self.greeted = true;
        }
        wire::split_message(&mut self.inbox, limit)?.map(Request::decode).transpose()
    }
}

pub(super) fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}
