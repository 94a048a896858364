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
use crate::cascade::{Client, Error, Fault, Pass, Plan, Roster, Team};
use crate::connect;
use crate::paths::Dirs;

const ROSTER_AGE: Duration = Duration::from_secs(3600);
const TEAM_AGE: Duration = Duration::from_secs(600);
/// How long a prompt waits for the team's policy before the last copy binds.
const TEAM_WAIT: Duration = Duration::from_secs(3);
/// In seconds of the JWT's life: below the first it is renewed in the background, below the second it is not used.
const RENEW_BELOW: i64 = 300;
const USABLE_ABOVE: i64 = 30;
const WARNING_PERCENTS: [i32; 2] = [5, 20];

pub struct Link {
    pub client: Client,
    pub source: Source,
    cache: Cache,
    state: Mutex<State>,
    pass: Remote<Pass>,
    roster: Remote<()>,
    team: Remote<()>,
    plan: Remote<Plan>,
}

#[derive(Default)]
struct State {
    pass: Option<Pass>,
    catalog: Arc<Catalog>,
    /// Gone once another key is in force.
    publisher: Option<watch::Sender<Arc<Catalog>>>,
    team_was_tried: bool,
    plan: Option<Plan>,
    warned: HashSet<(&'static str, i32)>,
    paying_overage: bool,
}

impl Link {
    pub(super) fn new(
        client: Client,
        source: Source,
        dirs: &Dirs,
        publisher: watch::Sender<Arc<Catalog>>,
    ) -> Arc<Self> {
        let cache = Cache::of(&client, dirs);
        let roster = cache.load::<Roster>(Cache::ROSTER).filter(|roster| roster.has_current_fold());
        let catalog = Arc::new(Catalog::new(roster, cache.load(Cache::TEAM)));
        publisher.send_replace(catalog.clone());
        let state = Mutex::new(State { catalog, publisher: Some(publisher), ..State::default() });
        let (pass, roster, team, plan) = Default::default();
        Arc::new(Self { client, source, cache, state, pass, roster, team, plan })
    }

    pub(super) fn retire(&self) {
        self.state.lock().publisher = None;
    }

    /// Starts every fetch that a prompt will need, and so opens the connections, while the user types.
    pub fn warm(self: &Arc<Self>) {
        drop((self.usable_pass(), self.fetch_team(TEAM_AGE), self.fetch_roster(ROSTER_AGE), self.plan(Duration::MAX)));
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.state.lock().catalog.clone()
    }

    fn publish(&self, change: impl FnOnce(&Catalog) -> Catalog) {
        let mut state = self.state.lock();
        state.catalog = Arc::new(change(&state.catalog));
        if let Some(publisher) = &state.publisher {
            publisher.send_replace(state.catalog.clone());
        }
    }

    /// The JWT if it will do, or else the fetch of a new one.
    fn usable_pass(self: &Arc<Self>) -> Result<Pass, Fetch<Pass>> {
        let pass = self.state.lock().pass.clone();
        let left =
            |pass: &Pass| pass.jwt.expiry().map_or(i64::MAX, |exp| exp.saturating_sub(Timestamp::now().as_second()));
        match pass.map(|pass| (left(&pass), pass)) {
            Some((RENEW_BELOW.., pass)) => Ok(pass),
            Some((USABLE_ABOVE.., pass)) => {
                drop(self.fetch_pass(Duration::from_secs(USABLE_ABOVE as u64)));
                Ok(pass)
            }
            _ => Err(self.fetch_pass(Duration::ZERO)),
        }
    }

    pub async fn pass(self: &Arc<Self>) -> Result<Pass, Error> {
        match self.usable_pass() {
            Ok(pass) => Ok(pass),
            Err(fetch) => fetch.await,
        }
    }

    /// Drops the JWT, which the server refused.
    pub fn forget_pass(&self) {
        self.state.lock().pass = None;
    }

    fn fetch_pass(self: &Arc<Self>, max_age: Duration) -> Fetch<Pass> {
        let link = self.clone();
        self.pass.fetch(max_age, async move || {
            let pass = link.client.pass().await?;
            if pass.host != link.client.base {
                tokio::spawn(connect::open_connection(pass.host.clone()));
            }
            link.state.lock().pass = Some(pass.clone());
            Ok(pass)
        })
    }

    pub fn fetch_roster(self: &Arc<Self>, max_age: Duration) -> Fetch<()> {
        let link = self.clone();
        self.roster.fetch(max_age, async move || {
            let roster = Arc::new(link.client.roster().await?);
            if roster.models.is_empty() {
                return Err(Error::new(
                    Fault::Outdated,
                    "The account lists no models, which may mean an old client version",
                ));
            }
            if link.catalog().listed.as_ref() != Some(&roster) {
                link.cache.save(Cache::ROSTER, roster.clone()).await;
                link.publish(|old| Catalog::new(Some(roster), old.team.clone()));
            }
            Ok(())
        })
    }

    pub fn fetch_team(self: &Arc<Self>, max_age: Duration) -> Fetch<()> {
        let link = self.clone();
        self.team.fetch(max_age, async move || {
            // Without it a forbidden server could start, so one passing fault is not enough to go without.
            let team = Arc::new(match link.client.team().await {
                Err(error) if error.fault == Fault::Passing => link.client.team().await?,
                result => result?,
            });
            if link.catalog().team.as_ref() != Some(&team) {
                link.cache.save(Cache::TEAM, team.clone()).await;
                link.publish(|old| Catalog::new(old.listed.clone(), Some(team)));
            }
            Ok(())
        })
    }

    /// The team's policy. Only the first call waits for the server; later ones refresh it in the background.
    pub async fn team(self: &Arc<Self>) -> Option<Arc<Team>> {
        let fetch = self.fetch_team(TEAM_AGE);
        if !self.state.lock().team_was_tried {
            let patience = if self.catalog().team.is_some() { TEAM_WAIT } else { Duration::MAX };
            // Without an answer the last copy binds, which is all that a failure changes.
            let _ = timeout(patience, fetch).await;
            self.state.lock().team_was_tried = true;
        }
        self.catalog().team.clone()
    }

    /// The models that the user may choose. Waits for the server only if there is no copy.
    pub async fn roster(self: &Arc<Self>) -> Result<Arc<Roster>, Error> {
        let fetch = self.fetch_roster(ROSTER_AGE);
        self.team().await;
        if self.catalog().allowed.is_none() {
            fetch.await?;
        }
        Ok(self.catalog().allowed.clone().unwrap_or_default())
    }

    pub fn plan(self: &Arc<Self>, max_age: Duration) -> Fetch<Plan> {
        let link = self.clone();
        self.plan.fetch(max_age, async move || {
            let plan = link.client.plan().await?;
            link.state.lock().plan = Some(plan.clone());
            Ok(plan)
        })
    }

    /// What the user has not heard yet about their quota. `overage` is whether the last round was paid for.
    pub fn warnings(&self, overage: bool) -> Vec<String> {
        let State { plan, warned, paying_overage, .. } = &mut *self.state.lock();
        let mut warnings = Vec::new();
        for quota in plan.iter().flat_map(|plan| &plan.quotas) {
            warned.retain(|(period, percent)| *period != quota.period || quota.percent_left <= *percent);
            let crossed = WARNING_PERCENTS.into_iter().filter(|percent| quota.percent_left <= *percent);
            if crossed.filter(|percent| warned.insert((quota.period, *percent))).count() > 0 {
                warnings.push(format!("{quota}."));
            }
        }
        if overage && !std::mem::replace(paying_overage, true) {
            warnings.push("Your quota is used up, and you are now paying for overage. See /usage.".into());
        }
        warnings
    }
}
