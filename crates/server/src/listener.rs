//! Accepts connections, passes their requests to the routes, and drains them at the end.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use crate::clients::ConnectedClient;
use crate::socket::Socket;
use crate::{App, MAX_REQUEST_BYTES, Stopper, body, routes};

const BACKLOG: u32 = 4096;
/// A smaller answer goes straight into the socket's buffer, and is not worth counting.
const LARGE_ANSWER_BYTES: u64 = 32 << 10;
/// How long clients get to read their last answers, once the server is stopping.
const LAST_READ: Duration = Duration::from_secs(3);
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let a second server take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub async fn serve(listener: TcpListener, app: Arc<App>, stopper: Stopper) {
    let router = routes::router(app.clone());
    let graceful = GracefulShutdown::new();
    let mut sweeps = tokio::time::interval((app.options.client_timeout / 8).max(Duration::from_millis(1)));
    loop {
        tokio::select! {
            () = stopper.0.notified() => break,
            _ = sweeps.tick() => app.clients.close_overdue(app.options.client_timeout),
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => app.clients.admit(|client| {
                    Arc::new(Connection { app: app.clone(), router: router.clone(), client: client.into() }).run(stream, graceful.watcher())
                }),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    app.resources.note(format_args!("error: a connection could not be accepted: {error}"));
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop(listener);
    let _ = tokio::time::timeout(app.options.timeout + LAST_READ, graceful.shutdown()).await;
}

struct Connection {
    app: Arc<App>,
    router: Router,
    client: Arc<ConnectedClient>,
}

impl Connection {
    /// A connection's errors are its client's: a malformed request is refused by hyper, and a reset needs no answer.
    async fn run(self: Arc<Self>, stream: TcpStream, watcher: Watcher) {
        let _ = stream.set_nodelay(true);
        let socket = Socket::new(stream, self.client.clone());
        let service = service_fn(|request| self.clone().answer(request));
        let mut http = http1::Builder::new();
        http.header_read_timeout(None).max_buf_size(MAX_REQUEST_BYTES).writev(true);
        let _ = watcher.watch(http.serve_connection(TokioIo::new(socket), service)).await;
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Infallible> {
        // Until its body is whole, a connection counts as waiting for its client, and so can be closed for being slow.
        let (head, body) = request.into_parts();
        let body = match body::read(body).await {
            Ok(body) => body,
            Err(failure) => return Ok(failure.into_response()),
        };
        self.client.begin_request();
        let response = routes::answer(&self.app, self.router.clone(), Request::from_parts(head, body)).await;
        self.client.end_request();
        if response.body().size_hint().lower() < LARGE_ANSWER_BYTES {
            return Ok(response);
        }
        Ok(response.map(|body| Body::new(body.map_frame(move |frame| frame.map_data(|data| self.client.hold(data))))))
    }
}
