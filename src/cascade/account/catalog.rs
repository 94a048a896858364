//! An account's models and team policy, and their copy on disk.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::disk;
use crate::base::text::Digest;
use crate::cascade::{Client, Roster};
use crate::settings::locations::Dirs;
use crate::settings::team::{Membership, Team};

#[derive(Clone, Default)]
pub struct Catalog {
    /// As the server lists them. A router may choose any of these.
    pub listed: Option<Arc<Roster>>,
    /// What the user may choose.
    pub allowed: Option<Arc<Roster>>,
    /// As the server last sent it. What binds is [`Self::team`].
    pub(super) fetched_team: Option<Arc<Team>>,
    pub(super) membership: Membership,
}

impl Catalog {
    /// Works out `allowed` from the other fields.
    pub(super) fn with_allowed_models(mut self) -> Self {
        self.allowed = match (&self.listed, &self.fetched_team) {
            (Some(roster), Some(team))
                if !team.default_model.is_empty() || !roster.is_allowed_by(team) =>
            {
                Some(Arc::new(Roster::clone(roster).for_team(team)))
            }
            _ => self.listed.clone(),
        };
        self
    }

    pub fn team(&self) -> Arc<Team> {
        Arc::new(Team::in_force(
            self.fetched_team.as_deref(),
            self.membership,
        ))
    }

    pub fn has_copy_of_team(&self) -> bool {
        self.fetched_team.is_some()
    }

    /// A sentence for the user, if the policy takes any model away. A single user's names every model.
    pub fn model_limit(&self) -> Option<String> {
        let count = |roster: &Roster| {
            roster
                .models
                .iter()
                .map(|model| model.variants.len())
                .sum::<usize>()
        };
        if count(self.allowed.as_ref()?) == count(self.listed.as_ref()?) {
            return None;
        }
        let source = if matches!(self.membership, Membership::SingleUser { .. }) {
            "plan"
        } else {
            "team's policy"
        };
        Some(format!("Your {source} allows only some models."))
    }
}

/// One account's folder in the cache. The roster is kept folded, so that a start only parses it.
#[derive(Clone)]
pub struct Cache(PathBuf);

impl Cache {
    pub const ROSTER: &str = "roster.json";
    pub const TEAM: &str = "team.json";
    pub const MEMBERSHIP: &str = "membership.json";

    pub fn of(api: &Client, dirs: &Dirs) -> Self {
        let account = Digest::of(format!("{} {}", api.base.as_str(), api.key.expose()));
        Self(dirs.cache.join("accounts").join(account.as_str()))
    }

    pub fn catalog(&self) -> Catalog {
        let catalog = Catalog {
            listed: self
                .load::<Roster>(Self::ROSTER)
                .filter(|roster| roster.has_current_fold()),
            allowed: None,
            fetched_team: self.load(Self::TEAM),
            membership: self
                .load(Self::MEMBERSHIP)
                .map_or(Membership::Unknown, |membership| *membership),
        };
        catalog.with_allowed_models()
    }

    fn load<T: DeserializeOwned>(&self, name: &str) -> Option<Arc<T>> {
        serde_json::from_slice(&std::fs::read(self.0.join(name)).ok()?).ok()
    }

    pub async fn save<T: Serialize + Send + Sync + 'static>(&self, name: &str, value: Arc<T>) {
        let path = self.0.join(name);
        if let Err(error) =
            disk::blocking(move || disk::write_private(&path, &serde_json::to_vec(&value)?)).await
        {
            tracing::warn!(%error, name, "the cache was not written");
        }
    }
}
