//! What every store that is reached over HTTP shares: connections, retries, and the meaning of a failure.

mod failure;
mod pieces;
mod retry;
mod session;
mod transport;
mod variables;

pub(crate) use failure::{Attempt, Refusal, RequestFailure};
pub(crate) use pieces::read_in_pieces;
pub(crate) use retry::{Patience, Retry, requested_wait};
pub use session::set_remote_resources;
pub(crate) use session::{PendingRequest, RemoteSession};
pub(crate) use transport::{Connector, Transport, TransportOptions, request, send};
pub(crate) use variables::{INSTANCE_METADATA, Variables, check_header_value, endpoint_url};
