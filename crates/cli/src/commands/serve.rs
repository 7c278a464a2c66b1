//! `tatami serve`.

use std::fs::File;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;
use std::{io, thread};

use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tatami::internal::text_reader;
use tatami::{Error, Resources, Result};
use tatami_server::{Options, Server};

use crate::options::{EmbedderArgs, SourceArgs};
use crate::terminal;

/// Not a flag, because every user of a machine can read a command line.
const TOKEN_VARIABLE: &str = "TATAMI_TOKEN";

#[derive(Args)]
pub struct ServeCommand {
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    embedder: EmbedderArgs,
    /// Where to listen; port 0 picks a free one. Beyond loopback it needs a token, or --public
    #[arg(long, value_name = "HOST:PORT", default_value_t = Options::default().address, value_parser = parse_address)]
    addr: SocketAddr,
    /// A file with the bearer token that requests must carry [default: the variable TATAMI_TOKEN]
    #[arg(long, value_name = "FILE", conflicts_with = "public")]
    token_file: Option<PathBuf>,
    /// Let anyone who reaches the address read every row
    #[arg(long)]
    public: bool,
    /// A name besides localhost that the Host header may give, such as a proxy's
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// Requests beyond this many, running or queued, get 503
    #[arg(long, value_name = "N", default_value_t = Options::default().max_in_flight)]
    max_in_flight: usize,
    /// A request that takes longer is stopped, and gets 504
    #[arg(long, value_name = "TIME", default_value_t = Options::default().timeout.into())]
    timeout: humantime::Duration,
    /// Close a connection whose client takes longer to read an answer and send the next request
    #[arg(long, value_name = "TIME", default_value_t = Options::default().client_timeout.into())]
    client_timeout: humantime::Duration,
    /// Stop serving rows when the source could not be checked for changes for this long
    #[arg(long, value_name = "TIME", default_value_t = Options::default().max_stale.into())]
    max_stale: humantime::Duration,
    /// A larger k or facet_k is lowered to this
    #[arg(long, value_name = "N", default_value_t = Options::default().max_k)]
    max_k: usize,
    /// The k of a request that gives none
    #[arg(long, value_name = "N", default_value_t = Options::default().default_k)]
    default_k: usize,
}

fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs().ok().and_then(|mut found| found.next()).ok_or("an address looks like 127.0.0.1:8080")
}

impl ServeCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let options = Options {
            address: self.addr,
            token: self.token()?,
            public: self.public,
            hosts: self.allow_host.clone(),
            follow: self.source.at.is_none(),
            max_stale: Duration::from(self.max_stale),
            max_in_flight: self.max_in_flight,
            timeout: Duration::from(self.timeout),
            client_timeout: Duration::from(self.client_timeout),
            max_k: self.max_k,
            default_k: self.default_k,
            embedder: self.embedder.open()?,
        };
        let dataset = self.source.open(&terminal::without_bars(resources))?;
        let name = dataset.location().clone();
        let has_vectors = !dataset.vector_specs()?.is_empty();
        if self.embedder.is_explicit() && !has_vectors {
            resources.note("hint: the embedder is not asked until the source has a vector index");
        }
        let has_index = has_vectors || dataset.has_index()?;
        let server = Server::bind(dataset, options)?;
        if !has_index {
            resources.note(format_args!(
                "hint: rows can be filtered but not searched; `tatami index '{name}' --index auto` changes that"
            ));
        }
        let mut signals = Signals::new([SIGINT, SIGTERM])?;
        let stopper = server.stopper();
        thread::Builder::new().spawn(move || {
            signals.forever().next();
            stopper.stop();
            // A second signal does not wait for the last requests.
            signals.forever().next();
            std::process::exit(1);
        })?;
        resources.note(format_args!("serving {name} at http://{}/", server.address()));
        server.run()
    }

    fn token(&self) -> Result<Option<String>> {
        let Some(path) = &self.token_file else {
            return Ok(std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().into_owned()));
        };
        let token = File::open(path).and_then(|file| io::read_to_string(text_reader(file)));
        let token = token.map_err(|error| Error::from(error).at(path.display()))?;
        Ok(Some(token.trim().to_owned()))
    }
}
