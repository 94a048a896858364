//! All that one key has fetched: the user JWT, the roster, the team's policy and the plan.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;

use super::catalog::{Cache, Catalog};
use super::credentials::Source;
use super::remote::{Fetch, Remote};
use crate::base::disk;
use crate::cascade::{Client, Error, ErrorKind, Plan, Roster, UserJwt, connect};
use crate::settings::locations::Dirs;
use crate::settings::team::{Membership, Team};

const ROSTER_AGE: Duration = Duration::from_secs(3600);
const TEAM_AGE: Duration = Duration::from_secs(600);
/// How long a prompt waits for the team's policy before the last copy binds.
const TEAM_WAIT: Duration = Duration::from_secs(3);
/// In seconds of the JWT's life: below the first it is renewed in the background, below the second it is not used.
const RENEW_BELOW: i64 = 300;
const USABLE_ABOVE: i64 = 30;
const WARNING_PERCENTS: [i32; 2] = [5, 20];

pub struct AccountClient {
    pub api: Client,
    pub source: Source,
    cache: Cache,
    state: Mutex<State>,
    jwt: Remote<UserJwt>,
    roster: Remote<()>,
    team: Remote<()>,
    plan: Remote<Plan>,
}

#[derive(Default)]
struct State {
    jwt: Option<UserJwt>,
    catalog: Arc<Catalog>,
    /// Gone once another key is in force.
    publisher: Option<watch::Sender<Arc<Catalog>>>,
    team_was_tried: bool,
    plan: Option<Plan>,
    warned: HashSet<(&'static str, i32)>,
    paying_overage: bool,
}

impl AccountClient {
    pub(super) async fn new(
        api: Client,
        source: Source,
        dirs: &Dirs,
        publisher: watch::Sender<Arc<Catalog>>,
    ) -> Arc<Self> {
        let cache = Cache::of(&api, dirs);
        let on_disk = cache.clone();
        let catalog = Arc::new(disk::blocking(move || on_disk.catalog()).await);
        publisher.send_replace(catalog.clone());
        let state = Mutex::new(State {
            catalog,
            publisher: Some(publisher),
            ..State::default()
        });
        let (jwt, roster, team, plan) = Default::default();
        Arc::new(Self {
            api,
            source,
            cache,
            state,
            jwt,
            roster,
            team,
            plan,
        })
    }

    /// Stops publishing the catalog, since another key is in force.
    pub(super) fn retire(&self) {
        self.state.lock().publisher = None;
    }

    /// Starts every fetch that a prompt will need, and so opens the connections, while the user types.
    pub fn prefetch(self: &Arc<Self>) {
        self.usable_jwt();
        self.fetch_team(TEAM_AGE).detach();
        self.fetch_roster(ROSTER_AGE).detach();
        self.plan(Duration::MAX).detach();
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.state.lock().catalog.clone()
    }

    fn publish(&self, change: impl FnOnce(&mut Catalog)) {
        let mut state = self.state.lock();
        let mut catalog = Catalog::clone(&state.catalog);
        change(&mut catalog);
        state.catalog = Arc::new(catalog.with_allowed_models());
        if let Some(publisher) = &state.publisher {
            publisher.send_replace(state.catalog.clone());
        }
    }

    /// The JWT if it will do. Starts the fetch of a new one if it will not, or soon will not.
    fn usable_jwt(self: &Arc<Self>) -> Option<UserJwt> {
        let jwt = self.state.lock().jwt.clone();
        let seconds_left = match jwt.as_ref().map(|jwt| jwt.jwt.expiry()) {
            None => 0,
            Some(None) => i64::MAX,
            Some(Some(expiry)) => expiry.saturating_sub(Timestamp::now().as_second()),
        };
        if seconds_left < USABLE_ABOVE {
            self.fetch_jwt(Duration::ZERO).detach();
            return None;
        }
        if seconds_left < RENEW_BELOW {
            self.fetch_jwt(Duration::from_secs(USABLE_ABOVE as u64))
                .detach();
        }
        jwt
    }

    pub async fn jwt(self: &Arc<Self>) -> Result<UserJwt, Error> {
        match self.usable_jwt() {
            Some(jwt) => Ok(jwt),
            // This joins the fetch that is under way.
            None => self.fetch_jwt(Duration::ZERO).await,
        }
    }

    /// Drops the JWT, which the server refused.
    pub fn forget_jwt(&self) {
        self.state.lock().jwt = None;
    }

    fn fetch_jwt(self: &Arc<Self>, max_age: Duration) -> Fetch<UserJwt> {
        let client = self.clone();
        self.jwt.fetch(max_age, async move || {
            let jwt = client.api.jwt().await?;
            if jwt.host != client.api.base {
                tokio::spawn(connect::open_connection(jwt.host.clone()));
            }
            client.state.lock().jwt = Some(jwt.clone());
            Ok(jwt)
        })
    }

    pub fn fetch_roster(self: &Arc<Self>, max_age: Duration) -> Fetch<()> {
        let client = self.clone();
        self.roster.fetch(max_age, async move || {
            let roster = Arc::new(client.api.roster().await?);
            if roster.models.is_empty() {
                return Err(Error::new(
                    ErrorKind::Outdated,
                    "The account lists no models, which may mean an old client version",
                ));
            }
            if client.catalog().listed.as_ref() != Some(&roster) {
                client.cache.save(Cache::ROSTER, roster.clone()).await;
                client.publish(|catalog| catalog.listed = Some(roster));
            }
            Ok(())
        })
    }

    pub fn fetch_team(self: &Arc<Self>, max_age: Duration) -> Fetch<()> {
        let client = self.clone();
        self.team.fetch(max_age, async move || {
            // Without it every call asks, so one transient failure is not enough to go without.
            let team = Arc::new(match client.api.team().await {
                Err(error) if error.kind == ErrorKind::Transient => client.api.team().await?,
                result => result?,
            });
            if client.catalog().fetched_team.as_ref() != Some(&team) {
                client.cache.save(Cache::TEAM, team.clone()).await;
                client.publish(|catalog| catalog.fetched_team = Some(team));
            }
            Ok(())
        })
    }

    /// The policy that binds. Once it is known, it is refreshed in the background and no call waits for it.
    pub async fn team(self: &Arc<Self>) -> Arc<Team> {
        let was_tried = self.state.lock().team_was_tried;
        let catalog = self.catalog();
        let is_single_user = matches!(catalog.membership, Membership::SingleUser { .. });
        if was_tried && !catalog.has_copy_of_team() && !is_single_user {
            self.wait_for_team(TEAM_WAIT).await;
        } else {
            self.first_try_of_team().await;
        }
        self.catalog().team()
    }

    /// Only the first call waits for the server. Later ones refresh the policy in the background.
    async fn first_try_of_team(self: &Arc<Self>) {
        if self.state.lock().team_was_tried {
            self.fetch_team(TEAM_AGE).detach();
            return;
        }
        let patience = if self.catalog().has_copy_of_team() {
            TEAM_WAIT
        } else {
            Duration::MAX
        };
        self.wait_for_team(patience).await;
        self.state.lock().team_was_tried = true;
    }

    /// A failure needs no handling here: the catalog says what binds without an answer.
    async fn wait_for_team(self: &Arc<Self>, patience: Duration) {
        // The plan says whether there is a team, and so how the policy is read.
        let plan = self.plan(Duration::MAX);
        let _ = timeout(patience, self.fetch_team(TEAM_AGE)).await;
        let catalog = self.catalog();
        if catalog.membership == Membership::Unknown || !catalog.has_copy_of_team() {
            let _ = timeout(TEAM_WAIT, plan).await;
        }
    }

    /// The models that the user may choose. Waits for the server only if there is no copy.
    pub async fn roster(self: &Arc<Self>) -> Result<Arc<Roster>, Error> {
        let fetch = self.fetch_roster(ROSTER_AGE);
        self.first_try_of_team().await;
        if self.catalog().allowed.is_none() {
            fetch.await?;
        }
        Ok(self.catalog().allowed.clone().unwrap_or_default())
    }

    pub fn plan(self: &Arc<Self>, max_age: Duration) -> Fetch<Plan> {
        let client = self.clone();
        self.plan.fetch(max_age, async move || {
            let plan = client.api.plan().await?;
            client.state.lock().plan = Some(plan.clone());
            let membership = plan.membership;
            if client.catalog().membership != membership {
                client.publish(|catalog| catalog.membership = membership);
                client
                    .cache
                    .save(Cache::MEMBERSHIP, Arc::new(membership))
                    .await;
            }
            Ok(plan)
        })
    }

    /// What the user has not heard yet about their quota. `overage` is whether the last round was paid for.
    pub fn warnings(&self, overage: bool) -> Vec<String> {
        let State {
            plan,
            warned,
            paying_overage,
            ..
        } = &mut *self.state.lock();
        let mut warnings = Vec::new();
        for quota in plan.iter().flat_map(|plan| &plan.quotas) {
            // A quota that was reset may warn again.
            warned.retain(|(period, percent)| {
                *period != quota.period || quota.percent_left <= *percent
            });
            let mut is_news = false;
            for percent in WARNING_PERCENTS {
                if quota.percent_left <= percent {
                    is_news |= warned.insert((quota.period, percent));
                }
            }
            if is_news {
                warnings.push(format!("{quota}."));
            }
        }
        if overage && !std::mem::replace(paying_overage, true) {
            warnings.push(
                "Your quota is used up, and you are now paying for overage. See /usage.".into(),
            );
        }
        warnings
    }
}
