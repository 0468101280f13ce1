//! This machine's network, clock and variables, and a [`Host`] over them, so that the command asks
//! an upstream for its tools exactly as the gateway does.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, SystemTime};

use futures_channel::oneshot;
use sluice_core::time::{Span, Timestamp};
use sluice_gate::{Host, HttpRequest, HttpResponse, LogLine, Task};
use ureq::http::{self, HeaderMap};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, AsSendBody, Body, BodyReader};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// Longer than a push or a call takes with an upstream that runs out its default timeout twice.
const REQUEST_PATIENCE: Duration = Duration::from_secs(120);
const CHUNK_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub struct Network {
    agent: Agent,
    /// What stands in for the Worker's secrets, where the environment does not.
    variables: BTreeMap<String, String>,
}

struct Streaming {
    status: u16,
    headers: HeaderMap,
    reader: Option<BodyReader<'static>>,
}

impl Network {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with no more than a C compiler")]
    pub fn new(variables: BTreeMap<String, String>) -> Self {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("sluice/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_PATIENCE))
            .timeout_global(Some(REQUEST_PATIENCE));
        Self { agent: config.build().into(), variables }
    }

    /// Sends `request` once and follows no redirect.
    pub fn send(&self, request: HttpRequest) -> Result<http::Response<Body>, String> {
        if let Some(binding) = request.binding {
            return Err(format!("only the Worker can use the service binding {binding}"));
        }
        let head = http::Request::builder().method(request.method).uri(request.url);
        let head = request.headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
        match request.body {
            Some(body) => self.run(head.body(body)),
            None => self.run(head.body(())),
        }
    }

    fn run(&self, request: http::Result<http::Request<impl AsSendBody>>) -> Result<http::Response<Body>, String> {
        let request = request.map_err(|error| error.to_string())?;
        // Plain http is for this machine, and a proxy would read the credentials in it.
        let proxy = self.agent.config().proxy().filter(|_| request.uri().scheme_str() == Some("https")).cloned();
        self.agent.run(self.agent.configure_request(request).proxy(proxy).build()).map_err(|error| match error {
            ureq::Error::Io(error) => error.to_string(),
            error => error.to_string(),
        })
    }
}

impl Host for Network {
    fn now(&self) -> Timestamp {
        now()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        // It makes only the nonces of signed requests, and an upstream refuses one that repeats.
        getrandom::fill(bytes).ok();
    }

    fn variable(&self, name: &str) -> Option<String> {
        let given = [std::env::var(name).ok(), self.variables.get(name).cloned()];
        given.into_iter().flatten().map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
    }

    fn sleep(&self, span: Span) -> Task<'static, ()> {
        let (waiting, dropped) = mpsc::channel::<()>();
        Box::pin(async move {
            let _waiting = waiting;
            on_thread(move || Ok(dropped.recv_timeout(Duration::from_millis(span.0)))).await.ok();
        })
    }

    fn spawn(&self, _: Task<'static, ()>) {
        // Only a gate has work that outlives its caller, and none runs on this host.
    }

    fn fetch(&self, request: HttpRequest) -> Task<'static, Result<Box<dyn HttpResponse>, String>> {
        let network = self.clone();
        Box::pin(async move {
            let (head, body) = on_thread(move || network.send(request)).await?.into_parts();
            let response =
                Streaming { status: head.status.as_u16(), headers: head.headers, reader: Some(body.into_reader()) };
            Ok(Box::new(response) as Box<dyn HttpResponse>)
        })
    }

    fn log(&self, _: &LogLine) {}
}

impl HttpResponse for Streaming {
    fn status(&self) -> u16 {
        self.status
    }

    fn header(&self, name: &str) -> Option<String> {
        self.headers.get(name)?.to_str().ok().map(str::to_owned)
    }

    fn chunk(&mut self) -> Task<'_, Result<Option<Vec<u8>>, String>> {
        Box::pin(async {
            let Some(mut reader) = self.reader.take() else { return Ok(None) };
            let read = on_thread(move || {
                let mut chunk = vec![0; CHUNK_BYTES];
                let length = reader.read(&mut chunk).map_err(|error| error.to_string())?;
                chunk.truncate(length);
                Ok((length > 0).then_some((reader, chunk)))
            });
            let chunk;
            (self.reader, chunk) = read.await?.unzip();
            Ok(chunk)
        })
    }
}

#[expect(clippy::disallowed_methods, reason = "the command never runs as Wasm")]
pub fn now() -> Timestamp {
    let elapsed = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    Timestamp(elapsed.as_millis().try_into().unwrap_or(u64::MAX))
}

/// Blocking work runs aside, so that upstreams are asked together and each one's timeout can win.
async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T, String> + Send + 'static) -> Result<T, String> {
    let (sender, receiver) = oneshot::channel();
    thread::Builder::new().spawn(move || drop(sender.send(work()))).map_err(|error| error.to_string())?;
    receiver.await.map_err(|error| error.to_string())?
}
