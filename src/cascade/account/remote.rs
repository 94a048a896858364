//! A value that comes from the server: fetched once however many ask, and never cancelled by one of them leaving.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use crate::cascade::{Error, ErrorKind};

/// A fetch that runs whether or not it is awaited.
#[derive(Clone)]
pub struct Fetch<T>(Shared<BoxFuture<'static, Result<T, Error>>>);

impl<T> Fetch<T> {
    /// Lets the fetch finish in the background.
    pub fn detach(self) {}
}

impl<T: Clone> Future for Fetch<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
        self.0.poll_unpin(context)
    }
}

/// The newest fetch and its start. That is by the wall clock, since a laptop's sleep must count as time passed.
pub struct Remote<T>(Mutex<Option<(SystemTime, Fetch<T>)>>);

impl<T> Default for Remote<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T: Clone + Send + Sync + 'static> Remote<T> {
    /// The fetch that is under way, or one that succeeded within `max_age`, or else a new one.  
    pub fn fetch<F>(&self, max_age: Duration, start: impl FnOnce() -> F) -> Fetch<T>
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let mut slot = self.0.lock();
        let serves = |(started, fetch): &&(SystemTime, Fetch<T>)| match fetch.0.peek() {
            None => true,
            Some(result) => result.is_ok() && started.elapsed().is_ok_and(|age| age < max_age),
        };
        if let Some((_, fetch)) = slot.as_ref().filter(serves) {
            return fetch.clone();
        }
        let task = tokio::spawn(start());
        let fetch = task
            .map(|joined| {
                joined.unwrap_or_else(|error| Err(Error::new(ErrorKind::Other, error.to_string())))
            })
            .boxed()
            .shared();
        // `peek` sees a result only once somebody has polled for it.
        tokio::spawn(fetch.clone());
        slot.insert((SystemTime::now(), Fetch(fetch))).1.clone()
    }
}
