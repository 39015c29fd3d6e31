//! Long runs of events are stored compressed. They repeat themselves so much that packing them costs
//! less than writing them would.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, Value, ValueRef};

/// Below a page of the database there is little to gain.
const WORTH_PACKING: usize = 8 << 10;
/// LZ4 cannot do better, so a length that claims more is damaged.
const MAX_RATIO: usize = 255;

/// Text, or a blob: the text's length in four bytes, little-endian, and then an LZ4 block.
pub(super) fn pack(text: &str) -> ToSqlOutput<'_> {
    if text.len() < WORTH_PACKING {
        return text.into();
    }
    ToSqlOutput::Owned(Value::Blob(lz4_flex::compress_prepend_size(text.as_bytes())))
}

/// What [`pack`] was given.
pub(super) struct Unpacked(pub(super) String);

impl FromSql for Unpacked {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let ValueRef::Blob(blob) = value else { return String::column_result(value).map(Self) };
        let (length, block) = lz4_flex::block::uncompressed_size(blob).map_err(FromSqlError::other)?;
        let bytes = lz4_flex::decompress(block, length.min(block.len() * MAX_RATIO)).map_err(FromSqlError::other)?;
        String::from_utf8(bytes).map(Self).map_err(FromSqlError::other)
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::{Connection, ToSql};

    use super::*;

    fn read(stored: impl ToSql) -> Option<String> {
        let db = Connection::open_in_memory().unwrap();
        db.query_row("SELECT ?", [stored], |row| row.get(0)).map(|Unpacked(text)| text).ok()
    }

    #[test]
    fn text_of_any_length_comes_back() {
        for text in [String::new(), "é\n".into(), "é\n".repeat(WORTH_PACKING), "x".repeat(20 << 20)] {
            assert_eq!(read(pack(&text)), Some(text));
        }
    }

    #[test]
    fn a_released_blob_reads_and_a_damaged_one_is_an_error() {
        let released = b"\x13\0\0\0\x28ab\x02\0\x50done\n";
        assert_eq!(read(&released[..]).unwrap(), "abababababababdone\n");
        for damaged in [&released[..3], &released[..8], b"\xff\xff\xff\xff\x10\xff"] {
            assert_eq!(read(damaged), None);
        }
    }
}
