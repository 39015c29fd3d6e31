//! A stream of lines to a host that has answered `hello`: a socket, or the pipes of a command.

use std::{io, pin::pin, time::Duration};

use futures_util::{Stream, StreamExt};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    net::UnixStream,
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use super::{
    CoordinatorInfo,
    wire::{self, HELLO, Hello, Response},
};
use crate::{
    error::Result,
    methods::{decode, encode},
};

/// A peer counts as gone when it has missed this many heartbeats.
const MISSED_HEARTBEATS: u32 = 6;

pub(super) struct Link {
    pub(super) info: CoordinatorInfo,
    pub(super) reader: LineReader,
    pub(super) writer: LineWriter,
    /// They end with the link.
    pub(super) tasks: JoinSet<()>,
}

impl Link {
    /// `None` if the host went away instead of answering.
    pub(super) async fn greet(stream: UnixStream, hello: Hello) -> Result<Option<Self>> {
        let (reader, writer) = stream.into_split();
        let (mut reader, mut writer) = (LineReader::new(reader), LineWriter::new(writer));
        let hello = wire::request(0, HELLO, &encode(&hello)?);
        let _ = writer.write(hello.as_bytes()).await;
        let Some(response) = reader.next().await.and_then(Response::from_bytes) else { return Ok(None) };
        Ok(Some(Self { info: decode(&response.result?)?, reader, writer, tasks: JoinSet::new() }))
    }
}

pub(super) struct LineReader {
    source: BufReader<Box<dyn AsyncRead + Send + Unpin>>,
    line: Vec<u8>,
    /// A longer line is given in pieces.
    pub(super) limit: usize,
    /// How often the peer has promised to write.
    pub(super) heartbeat: Option<Duration>,
    /// Cancelled when the peer has broken that promise.
    pub(super) silence: CancellationToken,
}

impl LineReader {
    pub(super) fn new(source: impl AsyncRead + Send + Unpin + 'static) -> Self {
        let source = BufReader::with_capacity(64 << 10, Box::new(source) as Box<_>);
        Self { source, line: Vec::new(), limit: usize::MAX, heartbeat: None, silence: CancellationToken::new() }
    }

    /// What has come of a line that has no end yet.
    pub(super) fn unfinished(&self) -> &[u8] {
        &self.line
    }

    /// Returns if the peer leaves before it writes any more.
    pub(super) async fn closed(&mut self) {
        if self.source.fill_buf().await.is_ok_and(|chunk| !chunk.is_empty()) {
            std::future::pending().await
        }
    }

    /// The next line that is not blank, with its end. `None` once the peer has gone. Cancel safe.
    pub(super) async fn next(&mut self) -> Option<Vec<u8>> {
        let patience = self.heartbeat.map(|heartbeat| heartbeat.saturating_mul(MISSED_HEARTBEATS));
        loop {
            let Some(read) = within(patience, self.source.fill_buf()).await else {
                self.silence.cancel();
                return None;
            };
            let chunk = read.ok().filter(|chunk| !chunk.is_empty())?;
            let end = memchr::memchr(b'\n', chunk);
            let taken = end.map_or(chunk.len(), |end| end + 1);
            self.line.extend_from_slice(&chunk[..taken]);
            self.source.consume(taken);
            if end.is_some() || self.line.len() > self.limit {
                let line = std::mem::take(&mut self.line);
                if !line.trim_ascii().is_empty() {
                    return Some(line);
                }
            }
        }
    }
}

pub(super) struct LineWriter {
    sink: Box<dyn AsyncWrite + Send + Unpin>,
    /// With nothing else to write for this long, it writes a blank line.
    pub(super) heartbeat: Option<Duration>,
}

impl LineWriter {
    pub(super) fn new(sink: impl AsyncWrite + Send + Unpin + 'static) -> Self {
        Self { sink: Box::new(sink), heartbeat: None }
    }

    pub(super) async fn write(&mut self, line: &[u8]) -> io::Result<()> {
        self.sink.write_all(line).await?;
        self.sink.flush().await
    }

    pub(super) async fn write_each(&mut self, lines: impl Stream<Item = Vec<u8>>) -> io::Result<()> {
        let mut lines = pin!(lines);
        loop {
            match within(self.heartbeat, lines.next()).await {
                Some(Some(line)) => self.write(&line).await?,
                Some(None) => return Ok(()),
                None => self.write(b"\n").await?,
            }
        }
    }
}

async fn within<T>(time: Option<Duration>, work: impl Future<Output = T>) -> Option<T> {
    match time {
        Some(time) => tokio::time::timeout(time, work).await.ok(),
        None => Some(work.await),
    }
}

#[cfg(test)]
mod tests {
    use futures_util::stream;

    use super::*;

    const BEAT: Option<Duration> = Some(Duration::from_secs(5));

    #[tokio::test(start_paused = true)]
    async fn heartbeats_keep_an_idle_line_up_and_silence_ends_it() {
        let (near, far) = tokio::io::duplex(64);
        let mut reader = LineReader { heartbeat: BEAT, ..LineReader::new(near) };
        let mut writer = LineWriter { heartbeat: BEAT, ..LineWriter::new(far) };
        let late = stream::once(async {
            tokio::time::sleep(Duration::from_secs(3600)).await;
            b"late\nand cut".to_vec()
        });
        let (line, written) = tokio::join!(reader.next(), writer.write_each(late));
        assert_eq!((line, written.is_ok()), (Some(b"late\n".to_vec()), true));
        assert_eq!(reader.next().await, None, "the writer is still there, and says nothing");
    }
}
