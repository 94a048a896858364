//! Decides whether a failed request is sent again, and when.

use std::mem::replace;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::cascade::ErrorKind;

const FIRST_DELAY: Duration = Duration::from_millis(400);
const MAX_RETRIES: usize = 4;
/// A longer rate limit is shown instead of waited for.
const MAX_WAIT: Duration = Duration::from_secs(125);
const MAX_WAITS: usize = 3;

#[derive(Debug, PartialEq)]
pub enum Retry {
    Now,
    After(Duration),
    WithNewCredentials,
    Never,
}

/// What has been tried for one round.
pub struct Retries {
    backoff: ExponentialBackoff,
    waits: usize,
    has_renewed: bool,
    was_empty: bool,
}

impl Default for Retries {
    fn default() -> Self {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_DELAY)
            .with_max_times(MAX_RETRIES)
            .with_jitter()
            .build();
        Self {
            backoff,
            waits: 0,
            has_renewed: false,
            was_empty: false,
        }
    }
}

impl Retries {
    pub fn after(&mut self, failure: ErrorKind) -> Retry {
        match failure {
            ErrorKind::Transient => self.backoff.next().map_or(Retry::Never, Retry::After),
            ErrorKind::RateLimit(wait) if wait <= MAX_WAIT && self.waits < MAX_WAITS => {
                self.waits += 1;
                Retry::After(wait)
            }
            ErrorKind::Empty if !replace(&mut self.was_empty, true) => Retry::Now,
            ErrorKind::Credentials if !replace(&mut self.has_renewed, true) => {
                Retry::WithNewCredentials
            }
            _ => Retry::Never,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_failure_gets_a_bounded_number_of_tries() {
        let tries = |failure| {
            let mut retries = Retries::default();
            (0..100)
                .take_while(|_| retries.after(failure) != Retry::Never)
                .count()
        };
        let limit = |seconds| ErrorKind::RateLimit(Duration::from_secs(seconds));
        let failures = [
            ErrorKind::Transient,
            limit(60),
            limit(3600),
            ErrorKind::Empty,
            ErrorKind::Credentials,
            ErrorKind::Quota,
        ];
        assert_eq!(failures.map(tries), [4, 3, 0, 1, 1, 0]);
    }
}
