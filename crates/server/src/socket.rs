//! A connection's bytes on their way to and from hyper, which has no hook for either job here: to count what a request
//! holds before it is whole, and to say in JSON why one could not be parsed.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::http::StatusCode;
use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::MAX_REQUEST_BYTES;
use crate::clients::ConnectedClient;
use crate::failure::HttpError;

pub struct Socket {
    stream: TcpStream,
    client: Arc<ConnectedClient>,
    /// What is left to write of the answer that stands in for hyper's.
    refusal: Option<Bytes>,
}

impl Socket {
    pub fn new(stream: TcpStream, client: Arc<ConnectedClient>) -> Self {
        Self { stream, client, refusal: None }
    }
}

/// The answer to send in place of `head`, if that is hyper's own refusal: the only one with a 4xx status and no body.
fn explained(head: &[u8]) -> Option<Bytes> {
    if !head.starts_with(b"HTTP/1.") || head.get(8..10)? != b" 4" {
        return None;
    }
    let (before, after) = str::from_utf8(head).ok()?.split_once("\r\ncontent-length: 0\r\n")?;
    let status = StatusCode::from_bytes(head.get(9..12)?).ok()?;
    let failure = match status {
        StatusCode::BAD_REQUEST => HttpError::new(status, "the request is not valid HTTP").with_hint(
            "an address cannot hold a space, \", < or >: write %20, %22, %3C or %3E, as curl -G --data-urlencode does",
        ),
        _ => HttpError::new(
            status,
            format_args!("the request has too many headers, or is longer than {} KiB", MAX_REQUEST_BYTES >> 10),
        ),
    };
    let body = serde_json::to_string(&failure).ok()?;
    let length = body.len();
    Some(format!("{before}\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n{after}{body}").into())
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.client.make_room_to_read() {
            // Other connections may have been told to close. They free their buffers only once they are run.
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        self.client.count_read(buffer.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, refusal, .. } = self.get_mut();
        let [head] = slices else { return Pin::new(stream).poll_write_vectored(cx, slices) };
        if refusal.is_none() {
            *refusal = explained(head);
        }
        let Some(left) = refusal else { return Pin::new(stream).poll_write(cx, head) };
        // hyper offers the same head again until it is told that all of it is written.
        while !left.is_empty() {
            match ready!(Pin::new(&mut *stream).poll_write(cx, left))? {
                0 => return Poll::Ready(Ok(0)),
                written => left.advance(written),
            }
        }
        Poll::Ready(Ok(head.len()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
