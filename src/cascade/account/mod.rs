//! The user's account: which key is in force, signing in, and the link to Cascade that the key gives.

mod catalog;
mod client;
pub mod credentials;
mod login;
mod remote;
pub mod report;

use std::sync::Arc;

pub use catalog::Catalog;
pub use client::AccountClient;
pub use login::{LoginAttempt, Route};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::cascade::connect::Endpoint;
use crate::cascade::{self, Error, ErrorKind};
use crate::settings::config::Config;
use crate::settings::locations::Dirs;

const USUAL_SERVER: &str = "https://server.codeium.com";

pub struct Account {
    pub dirs: Arc<Dirs>,
    client: Mutex<Option<Arc<AccountClient>>>,
    attempt: Mutex<Option<Arc<LoginAttempt>>>,
    /// The models and policy of the key in force.
    pub catalog: watch::Sender<Arc<Catalog>>,
}

/// The settings and credentials as they are on disk now.
pub struct AccountState {
    pub config: Config,
    pub client: Result<Arc<AccountClient>, Error>,
    /// For the user to read.
    pub problems: Vec<String>,
}

impl Account {
    pub fn new(dirs: Dirs) -> Arc<Self> {
        Arc::new(Self {
            dirs: Arc::new(dirs),
            client: Mutex::default(),
            attempt: Mutex::default(),
            catalog: watch::Sender::default(),
        })
    }

    /// Reads the settings and credentials again, since another window may have changed them. Uses no network.
    pub fn reload(&self) -> AccountState {
        let config = Config::load(&self.dirs);
        let (credential, problems) = credentials::find(&self.dirs);
        let client = self.client_for_credential(credential, &config);
        if client.is_err() && self.client.lock().take().is_some() {
            self.catalog.send_replace(Arc::default());
        }
        AccountState {
            problems: [config.problems.clone(), problems].concat(),
            config,
            client,
        }
    }

    fn client_for_credential(
        &self,
        credential: Option<credentials::Credential>,
        config: &Config,
    ) -> Result<Arc<AccountClient>, Error> {
        let credential = credential
            .ok_or_else(|| Error::new(ErrorKind::Credentials, "You are not signed in"))?;
        let server = config.base_url.clone().map(|url| {
            url.or(credential.server)
                .unwrap_or_else(|| USUAL_SERVER.into())
        });
        let api = cascade::Client {
            base: server
                .and_then(|url| Endpoint::parse(&url))
                .map_err(|why| Error::new(ErrorKind::Other, why))?,
            key: credential.key,
            version: config.client_version.clone(),
            keep_requests: config
                .keep_requests
                .then(|| self.dirs.logs().join("requests")),
        };
        let mut current = self.client.lock();
        if let Some(client) = current
            .as_ref()
            .filter(|client| client.api == api && client.source == credential.source)
        {
            return Ok(client.clone());
        }
        if let Some(old) = current.take() {
            old.retire();
        }
        Ok(current
            .insert(AccountClient::new(
                api,
                credential.source,
                &self.dirs,
                self.catalog.clone(),
            ))
            .clone())
    }

    /// Starts a sign-in in place of any earlier one, and has `open_browser` show its address.
    pub async fn begin_login(
        &self,
        route: Route,
        open_browser: fn(&str),
    ) -> Result<Arc<LoginAttempt>, String> {
        let attempt = LoginAttempt::start(self.dirs.clone(), route).await?;
        if let Some(earlier) = self.attempt.lock().replace(attempt.clone()) {
            earlier.give_up("A newer sign-in took its place.");
        }
        open_browser(&attempt.address);
        Ok(attempt)
    }

    /// Says where that leaves the user.
    pub fn sign_out(&self) -> Result<String, String> {
        credentials::remove(&self.dirs)?;
        self.reload();
        Ok(match credentials::find(&self.dirs).0 {
            Some(other) => format!(
                "No sign-in is saved now, but you are still signed in through {}.",
                other.source
            ),
            None => "Signed out.".to_owned(),
        })
    }

    pub async fn complete_login(&self, pasted: &str) -> Result<(), String> {
        let attempt = self.attempt.lock().clone();
        attempt
            .ok_or("No sign-in is waiting for a code. Start one with /login.")?
            .complete(pasted)
            .await
    }
}
