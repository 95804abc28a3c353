//! Time limits, which each side of a call enforces for itself.

use std::{pin::Pin, time::Duration};

use http::HeaderMap;
use tokio::time::{Sleep, sleep};
use tonic::Status;

use crate::Limits;

/// The request's own deadline, which covers the whole call, or else the limit on waiting for the
/// response to begin.
pub(crate) struct Deadline {
    timer: Pin<Box<Sleep>>,
    whole_call: bool,
}

impl Deadline {
    pub(crate) fn start(request: &HeaderMap, limits: &Limits) -> Result<Self, Status> {
        let malformed = || Status::invalid_argument("the grpc-timeout header is malformed");
        let timeout = request
            .get("grpc-timeout")
            .map(|value| value.to_str().ok().and_then(parse).ok_or_else(malformed))
            .transpose()?;
        let timer = Box::pin(sleep(timeout.unwrap_or(limits.response_head)));
        Ok(Self { timer, whole_call: timeout.is_some() })
    }

    pub(crate) async fn passed(&mut self, response_began: bool) -> Status {
        if response_began && !self.whole_call {
            return std::future::pending().await;
        }
        self.timer.as_mut().await;
        Status::deadline_exceeded(if self.whole_call {
            "the call did not finish before its deadline"
        } else {
            "the response did not begin in time: give a slow call a deadline of its own"
        })
    }
}

/// At most eight digits, then a unit.
fn parse(timeout: &str) -> Option<Duration> {
    let (digits, unit) = timeout.split_at_checked(timeout.len().checked_sub(1)?)?;
    if digits.len() > 8 || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timeouts_are_read_as_grpc_defines_them() {
        assert_eq!(parse("1500m"), Some(Duration::from_millis(1500)));
        assert_eq!(parse("2M"), Some(Duration::from_secs(120)));
        assert_eq!(parse("99999999H"), Some(Duration::from_secs(99_999_999 * 3600)));
        for malformed in ["", "S", "1", "1s", "+1S", "123456789S", "1é"] {
            assert_eq!(parse(malformed), None, "{malformed}");
        }
    }
}
