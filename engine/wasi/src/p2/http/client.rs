//! `outgoing-handler`. Each request has an HTTP/1.1 connection of its own.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use breakeven_component::Resource;
use hyper::body::{Body as _, Incoming};
use hyper::header::{CONTENT_LENGTH, HOST};
use hyper::http::uri::Scheme;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::{self, Handle, Runtime};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore};

use super::allowance::Charge;
use super::incoming_body::{Patience, Reader, define_subscribe};
use super::request::OutgoingRequest;
use super::response::IncomingResponse;
use super::{Body, ErrorCode};
use crate::host::Network;
use crate::p2::WasiView;
use crate::p2::io::{Event, find_event};
use crate::p2::link::{Failure, Handled, Interface, Only};

type Result<T> = std::result::Result<T, ErrorCode>;

/// Each timeout that the guest does not set.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// About the most that a connection's buffers take.
const CONNECTION_BYTES: usize = 512 << 10;

pub(super) type FindRuntime = fn() -> std::result::Result<Handle, String>;

pub(super) fn current_runtime() -> std::result::Result<Handle, String> {
    Handle::try_current().map_err(|error| error.to_string())
}

pub(super) fn own_runtime() -> std::result::Result<Handle, String> {
    static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
        runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
    });
    RUNTIME
        .as_ref()
        .map(|runtime| runtime.handle().clone())
        .map_err(ToString::to_string)
}

/// In nanoseconds: to connect, for the first byte, and between bytes.
#[derive(Default)]
struct RequestOptions([Option<u64>; 3]);

impl Handled for RequestOptions {}

/// It has the task, then the outcome, and then neither.
struct FutureResponse {
    task: Option<JoinHandle<Result<IncomingResponse>>>,
    outcome: Option<Result<IncomingResponse>>,
}

impl Handled for FutureResponse {}

impl Event for FutureResponse {
    fn poll_ready(&mut self, cx: &mut Context) -> Poll<()> {
        if let Some(task) = &mut self.task {
            let ending = ready!(Pin::new(task).poll(cx));
            self.outcome = Some(ending.unwrap_or(Err(ErrorCode::InternalError(None))));
            self.task = None;
        }
        Poll::Ready(())
    }
}

impl Drop for FutureResponse {
    fn drop(&mut self) {
        if let Some(task) = &self.task {
            task.abort();
        }
    }
}

pub(super) fn define_types<T: WasiView>(types: &mut Interface<T>) -> breakeven::Result<()> {
    types.resource::<RequestOptions>("request-options")?;
    types.func("[constructor]request-options", |call, &()| {
        call.push(RequestOptions::default())
    })?;
    let timeouts = [
        (".connect-timeout", ".set-connect-timeout"),
        (".first-byte-timeout", ".set-first-byte-timeout"),
        (".between-bytes-timeout", ".set-between-bytes-timeout"),
    ];
    for (index, (getter, setter)) in timeouts.into_iter().enumerate() {
        types.func(getter, move |call, (this,): &Only<RequestOptions>| {
            Ok(call.get(this)?.0[index])
        })?;
        types.func(
            setter,
            move |call, (this, time): &(Resource<RequestOptions>, Option<u64>)| {
                call.get(this)?.0[index] = *time;
                Ok(Ok::<(), ()>(()))
            },
        )?;
    }

    types.resource::<FutureResponse>("future-incoming-response")?;
    define_subscribe::<T, FutureResponse>(types)?;
    types.func(".get", |call, (this,): &Only<FutureResponse>| {
        if !call.has_happened(this.rep(), find_event::<FutureResponse>, false)? {
            return Ok(None);
        }
        Ok(Some(match call.get(this)?.outcome.take() {
            None => Err(()),
            Some(Ok(response)) => Ok(Ok(call.push(response)?)),
            Some(Err(code)) => Ok(Err(code)),
        }))
    })
}

pub(super) fn define_handler<T: WasiView>(
    handler: &mut Interface<T>,
    runtime: FindRuntime,
) -> breakeven::Result<()> {
    type Params = (Resource<OutgoingRequest>, Option<Resource<RequestOptions>>);
    handler.func("handle", move |call, (request, options): &Params| {
        let request = call.take(request)?;
        let options = options
            .as_ref()
            .map(|options| call.take(options))
            .transpose()?;
        let timeouts = options
            .unwrap_or_default()
            .0
            .map(|time| time.map_or(DEFAULT_TIMEOUT, Duration::from_nanos));
        let Ok(charge) = call.ctx.http.charge(CONNECTION_BYTES) else {
            return Ok(Err(ErrorCode::ConnectionLimitReached));
        };
        let (server, request) = match prepare(request) {
            Ok(prepared) => prepared,
            Err(code) => return Ok(Err(code)),
        };
        let exchange = exchange(
            call.ctx.network.clone(),
            server,
            request,
            timeouts,
            Arc::new(charge),
        );
        let task = Some(runtime().map_err(Failure::trap)?.spawn(exchange));
        call.push(FutureResponse {
            task,
            outcome: None,
        })
        .map(Ok)
    })
}

struct Server {
    /// A name, or an address without brackets.
    host: String,
    port: u16,
    has_tls: bool,
}

fn prepare(request: OutgoingRequest) -> Result<(Server, Request<Body>)> {
    let has_tls = match request.scheme {
        Some(scheme) if scheme == Scheme::HTTP => false,
        Some(scheme) if scheme != Scheme::HTTPS => return Err(ErrorCode::HttpProtocolError),
        _ => true,
    };
    let authority = request.authority.ok_or(ErrorCode::HttpRequestUriInvalid)?;
    // Anything else, such as a user's name or a port that is out of range, is refused.
    let port = match authority.as_str().strip_prefix(authority.host()) {
        Some("" | ":") => Some(if has_tls { 443 } else { 80 }),
        Some(rest) if !rest.contains('@') => authority.port_u16(),
        _ => None,
    };
    let server = Server {
        host: authority.host().trim_matches(['[', ']']).into(),
        port: port.ok_or(ErrorCode::HttpRequestUriInvalid)?,
        has_tls,
    };
    let (headers, body) = request
        .message
        .into_parts()
        .ok_or(ErrorCode::HttpRequestBodySize(None))?;
    if body.is_end_stream()
        && headers
            .get(CONTENT_LENGTH)
            .is_some_and(|length| length != "0")
    {
        return Err(ErrorCode::HttpRequestBodySize(Some(0)));
    }
    let path = request.path.map_or("/".into(), |path| path.to_string());
    let built = Request::builder()
        .method(request.method)
        .uri(path)
        .header(HOST, authority.as_str());
    let mut built = built
        .body(body)
        .map_err(|_| ErrorCode::HttpRequestUriInvalid)?;
    built.headers_mut().extend(headers);
    Ok((server, built))
}

async fn exchange(
    network: Network,
    server: Server,
    request: Request<Body>,
    [to_connect, for_first_byte, between_bytes]: [Duration; 3],
    charge: Arc<Charge>,
) -> Result<IncomingResponse> {
    let start = tokio::time::Instant::now();
    let too_slow = |_| ErrorCode::ConnectionTimeout;
    let stream = timeout(to_connect, connect(&network, &server))
        .await
        .map_err(too_slow)??;
    let response = if server.has_tls {
        let left = to_connect.saturating_sub(start.elapsed());
        let stream = timeout(left, secure(stream, server.host))
            .await
            .map_err(too_slow)??;
        timeout(for_first_byte, send(stream, request, Arc::clone(&charge))).await
    } else {
        timeout(for_first_byte, send(stream, request, Arc::clone(&charge))).await
    };
    let (head, body) = response
        .map_err(|_| ErrorCode::ConnectionReadTimeout)??
        .into_parts();
    let mut body = Reader::new(body);
    (body.patience, body.charge) = (Some(Patience::new(between_bytes)), Some(charge));
    Ok(IncomingResponse {
        status: head.status,
        headers: head.headers,
        body: Some(body),
    })
}

/// Connects to the first of the server's addresses that is granted and answers.
async fn connect(network: &Network, Server { host, port, .. }: &Server) -> Result<TcpStream> {
    let is_open = network.is_open || network.sends_any_http;
    let addresses: Vec<_> = match network.known_addresses(host) {
        Some(known) => known
            .into_iter()
            .map(|ip| SocketAddr::new(ip, *port))
            .collect(),
        // A lookup would itself carry the guest's words out.
        None if !is_open && !network.looks_up_any_name => Vec::new(),
        None => {
            let found = tokio::net::lookup_host((host.as_str(), *port)).await;
            found
                .map_err(|_| ErrorCode::DnsError(Default::default()))?
                .collect()
        }
    };
    let mut failure = ErrorCode::HttpRequestDenied;
    for address in addresses
        .into_iter()
        .filter(|&address| is_open || network.reaches(address))
    {
        failure = match TcpStream::connect(address).await {
            Ok(stream) => {
                // Without it, requests are only slower.
                let _ = stream.set_nodelay(true);
                return Ok(stream);
            }
            Err(error) => match error.kind() {
                io::ErrorKind::ConnectionRefused => ErrorCode::ConnectionRefused,
                io::ErrorKind::TimedOut => ErrorCode::ConnectionTimeout,
                io::ErrorKind::HostUnreachable | io::ErrorKind::NetworkUnreachable => {
                    ErrorCode::DestinationIpUnroutable
                }
                _ => ErrorCode::DestinationUnavailable,
            },
        };
    }
    Err(failure)
}

/// Starts TLS, trusting the system's root certificates.
async fn secure(stream: TcpStream, host: String) -> Result<TlsStream<TcpStream>> {
    // The provider that has post-quantum algorithms takes minutes to build.
    #[allow(deprecated)]
    static CONFIG: LazyLock<Arc<ClientConfig>> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        let config =
            ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let config = config
            .with_safe_default_protocol_versions()
            .expect("ring has the default versions");
        Arc::new(config.with_root_certificates(roots).with_no_client_auth())
    });
    let name = host
        .try_into()
        .map_err(|_| ErrorCode::HttpRequestUriInvalid)?;
    let connected = TlsConnector::from(Arc::clone(&CONFIG))
        .connect(name, stream)
        .await;
    connected.map_err(
        |error| match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => ErrorCode::TlsCertificateError,
            _ => ErrorCode::TlsProtocolError,
        },
    )
}

async fn send(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Body>,
    charge: Arc<Charge>,
) -> Result<Response<Incoming>> {
    let failed = |error| ErrorCode::of(&error);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
        .await
        .map_err(failed)?;
    // It ends when nobody is left to read the response, and its errors go to whoever is.
    tokio::spawn(async move { (connection.await, charge).0 });
    sender.send_request(request).await.map_err(failed)
}
