//! A request as the handlers see it, and the reply that they give.

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::json::merged;
use super::{Error, Time};

pub(crate) struct Incoming {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Incoming {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn param(&self, name: &str) -> Option<String> {
        let mut pairs = form_urlencoded::parse(self.query.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub(crate) fn segments(&self) -> Vec<String> {
        let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
        self.path.split('/').skip(1).map(decode).collect()
    }

    /// `path` with this request's query.
    pub(crate) fn with_query(&self, path: &str) -> String {
        if self.query.is_empty() { path.to_owned() } else { format!("{path}?{}", self.query) }
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, Reply> {
        let body = if self.body.is_empty() { b"{}" } else { &self.body[..] };
        let value: Value =
            serde_json::from_slice(body).map_err(|_| Reply::error(400, "Problems parsing JSON"))?;
        serde_json::from_value(value)
            .map_err(|error| Reply::error(422, &format!("Invalid request.\n\n{error}")))
    }

    /// The earliest time of update that the `since` parameter lets through.
    pub(crate) fn since(&self) -> Result<Time, Reply> {
        let Some(since) = self.param("since") else { return Ok(Time::MIN_UTC) };
        since
            .parse()
            .map_err(|_| Reply::error(422, "The since parameter needs to be in ISO 8601 format."))
    }
}

/// A refusal is an `Err` only so that `?` can end a handler early.
pub(crate) type Answer = Result<Reply, Reply>;

pub(crate) struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub content: Content,
}

pub(crate) enum Content {
    Json(Value),
    Raw(Body),
}

impl Reply {
    pub(crate) fn json(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), content: Content::Json(body) }
    }

    pub(crate) fn ok(body: Value) -> Answer {
        Ok(Self::json(200, body))
    }

    pub(crate) fn created(body: Value) -> Answer {
        Ok(Self::json(201, body))
    }

    pub(crate) fn raw(status: u16, body: impl Into<Body>) -> Self {
        Self { status, headers: Vec::new(), content: Content::Raw(body.into()) }
    }

    pub(crate) fn no_content() -> Answer {
        Ok(Self::raw(204, ()))
    }

    pub(crate) fn error(status: u16, message: &str) -> Self {
        Self::json(status, problem(status, message))
    }

    pub(crate) fn not_found() -> Self {
        Self::error(404, "Not Found")
    }

    /// A 422 with one entry in `errors`.
    pub(crate) fn invalid(error: Value) -> Self {
        Self::json(422, merged(problem(422, "Validation Failed"), json!({"errors": [error]})))
    }

    pub(crate) fn invalid_field(resource: &str, field: &str) -> Self {
        Self::invalid(json!({"resource": resource, "field": field, "code": "invalid"}))
    }

    pub(crate) fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    pub(crate) fn body(&self) -> Option<&Value> {
        match &self.content {
            Content::Json(body) => Some(body),
            Content::Raw(_) => None,
        }
    }
}

fn problem(status: u16, message: &str) -> Value {
    let documentation = "https://docs.github.com/rest";
    json!({"message": message, "documentation_url": documentation, "status": status.to_string()})
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        match error {
            Error::Missing(_) => Self::not_found(),
            other => Self::error(500, &other.to_string()),
        }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let mut response = Response::builder().status(self.status);
        for (name, value) in self.headers {
            response = response.header(name, value);
        }
        let response = match self.content {
            Content::Raw(body) => response.body(body),
            Content::Json(body) => response
                .header("content-type", "application/json; charset=utf-8")
                .body(body.to_string().into()),
        };
        response.unwrap_or_else(|error| {
            (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response()
        })
    }
}
