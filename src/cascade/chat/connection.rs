//! The account that one turn talks through, and the two ways in which a request ends early.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::cascade::account::{Account, AccountClient};
use crate::cascade::{Error, ErrorKind};
use crate::settings::team::Team;

/// Why a turn ends before the model is done.
#[derive(Debug)]
pub enum Interruption {
    Cancelled,
    Failed(Error),
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub async fn until_cancelled<T>(
    cancel: &CancellationToken,
    wait: impl Future<Output = T>,
) -> Result<T, Interruption> {
    cancel
        .run_until_cancelled(wait)
        .await
        .ok_or(Interruption::Cancelled)
}

#[derive(Clone)]
pub struct Connection {
    pub account: Arc<Account>,
    pub client: Arc<AccountClient>,
    /// The policy that the turn was set up under.
    pub team: Arc<Team>,
    pub cancel: CancellationToken,
}

impl Connection {
    pub(super) async fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T, Interruption> {
        until_cancelled(&self.cancel, future).await
    }

    /// Drops the user JWT and reads the key again, since another window may have signed in.
    pub(super) async fn renew(&mut self) -> Result<(), Interruption> {
        self.client.forget_jwt();
        self.client = self.account.reload().await.client?;
        if self.wait(self.client.team()).await? != self.team {
            let message =
                "Your sign-in has changed, and with it your team's policy. Send the message again.";
            return Err(Error::new(ErrorKind::Other, message).into());
        }
        Ok(())
    }
}
