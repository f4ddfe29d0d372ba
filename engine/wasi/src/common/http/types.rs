//! The values of `wasi:http/types`.

use std::error::Error;
use std::fmt;

use breakeven_component::{ComponentType, Lift, Lower};
use hyper::http::uri;

/// Declares a WIT `record` of an error's details, any of which may be unknown.
macro_rules! details {
    ($name:ident { $($field:ident: $ty:ty = $wit:literal,)+ }) => {
        /// The details of an [`ErrorCode`].
        #[derive(Clone, Debug, Default, PartialEq, Eq, ComponentType, Lift, Lower)]
        #[component(record)]
        pub struct $name {
            $(#[doc = concat!("`", $wit, "`")] #[component(name = $wit)] pub $field: Option<$ty>,)+
        }
    };
}

details!(DnsErrorPayload {
    rcode: String = "rcode",
    info_code: u16 = "info-code",
});
details!(TlsAlertReceivedPayload {
    alert_id: u8 = "alert-id",
    alert_message: String = "alert-message",
});
details!(FieldSizePayload {
    field_name: String = "field-name",
    field_size: u32 = "field-size",
});

wit_variant! {
    /// Why a request or a response failed.
    ErrorCode {
        DnsTimeout = "DNS-timeout",
        DnsError(DnsErrorPayload) = "DNS-error",
        DestinationNotFound = "destination-not-found",
        DestinationUnavailable = "destination-unavailable",
        DestinationIpProhibited = "destination-IP-prohibited",
        DestinationIpUnroutable = "destination-IP-unroutable",
        ConnectionRefused = "connection-refused",
        ConnectionTerminated = "connection-terminated",
        ConnectionTimeout = "connection-timeout",
        ConnectionReadTimeout = "connection-read-timeout",
        ConnectionWriteTimeout = "connection-write-timeout",
        ConnectionLimitReached = "connection-limit-reached",
        TlsProtocolError = "TLS-protocol-error",
        TlsCertificateError = "TLS-certificate-error",
        TlsAlertReceived(TlsAlertReceivedPayload) = "TLS-alert-received",
        HttpRequestDenied = "HTTP-request-denied",
        HttpRequestLengthRequired = "HTTP-request-length-required",
        HttpRequestBodySize(Option<u64>) = "HTTP-request-body-size",
        HttpRequestMethodInvalid = "HTTP-request-method-invalid",
        HttpRequestUriInvalid = "HTTP-request-URI-invalid",
        HttpRequestUriTooLong = "HTTP-request-URI-too-long",
        HttpRequestHeaderSectionSize(Option<u32>) = "HTTP-request-header-section-size",
        HttpRequestHeaderSize(Option<FieldSizePayload>) = "HTTP-request-header-size",
        HttpRequestTrailerSectionSize(Option<u32>) = "HTTP-request-trailer-section-size",
        HttpRequestTrailerSize(FieldSizePayload) = "HTTP-request-trailer-size",
        HttpResponseIncomplete = "HTTP-response-incomplete",
        HttpResponseHeaderSectionSize(Option<u32>) = "HTTP-response-header-section-size",
        HttpResponseHeaderSize(FieldSizePayload) = "HTTP-response-header-size",
        HttpResponseBodySize(Option<u64>) = "HTTP-response-body-size",
        HttpResponseTrailerSectionSize(Option<u32>) = "HTTP-response-trailer-section-size",
        HttpResponseTrailerSize(FieldSizePayload) = "HTTP-response-trailer-size",
        HttpResponseTransferCoding(Option<String>) = "HTTP-response-transfer-coding",
        HttpResponseContentCoding(Option<String>) = "HTTP-response-content-coding",
        HttpResponseTimeout = "HTTP-response-timeout",
        HttpUpgradeFailed = "HTTP-upgrade-failed",
        HttpProtocolError = "HTTP-protocol-error",
        LoopDetected = "loop-detected",
        ConfigurationError = "configuration-error",
        InternalError(Option<String>) = "internal-error",
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl Error for ErrorCode {}

impl ErrorCode {
    /// The code among an error's causes, or else the nearest to it.
    pub(crate) fn of(error: &(dyn Error + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        match (
            causes.find_map(|cause| cause.downcast_ref::<Self>()),
            error.downcast_ref::<hyper::Error>(),
        ) {
            (Some(code), _) => code.clone(),
            (_, Some(error)) if error.is_incomplete_message() => Self::HttpResponseIncomplete,
            _ => Self::HttpProtocolError,
        }
    }
}

wit_variant! {
    /// Why fields could not be changed.
    HeaderError { InvalidSyntax = "invalid-syntax", Forbidden = "forbidden", Immutable = "immutable", }
}

wit_variant! {
    /// A request's method.
    Method {
        Get = "get", Head = "head", Post = "post", Put = "put", Delete = "delete", Connect = "connect",
        Options = "options", Trace = "trace", Patch = "patch", Other(String) = "other",
    }
}

const METHODS: [(Method, hyper::Method); 9] = [
    (Method::Get, hyper::Method::GET),
    (Method::Head, hyper::Method::HEAD),
    (Method::Post, hyper::Method::POST),
    (Method::Put, hyper::Method::PUT),
    (Method::Delete, hyper::Method::DELETE),
    (Method::Connect, hyper::Method::CONNECT),
    (Method::Options, hyper::Method::OPTIONS),
    (Method::Trace, hyper::Method::TRACE),
    (Method::Patch, hyper::Method::PATCH),
];

impl Method {
    pub(crate) fn new(method: &hyper::Method) -> Self {
        let known = METHODS.into_iter().find(|(_, its)| its == method);
        known.map_or_else(|| Self::Other(method.to_string()), |(known, _)| known)
    }

    pub(crate) fn parse(&self) -> Option<hyper::Method> {
        match self {
            Self::Other(name) => parse(name),
            _ => METHODS
                .into_iter()
                .find_map(|(its, method)| (its == *self).then_some(method)),
        }
    }
}

wit_variant! {
    /// A URI's scheme.
    Scheme { Http = "HTTP", Https = "HTTPS", Other(String) = "other", }
}

impl Scheme {
    pub(crate) fn new(scheme: &uri::Scheme) -> Self {
        match scheme.as_str() {
            "http" => Self::Http,
            "https" => Self::Https,
            other => Self::Other(other.into()),
        }
    }

    pub(crate) fn parse(&self) -> Option<uri::Scheme> {
        match self {
            Self::Http => Some(uri::Scheme::HTTP),
            Self::Https => Some(uri::Scheme::HTTPS),
            Self::Other(name) => parse(name),
        }
    }
}

/// The most bytes in a method, a scheme, an authority or a path.
pub(crate) const LONGEST_PART: usize = 64 << 10;

/// Reads one of those.
pub(crate) fn parse<T: std::str::FromStr>(text: &str) -> Option<T> {
    (text.len() <= LONGEST_PART).then(|| text.parse().ok())?
}
