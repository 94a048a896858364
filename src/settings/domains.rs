//! The lists of hosts that sandboxed commands may and may not reach, from Devin's settings or a team's policy.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Domains {
    /// If there are any, no other host is reached.
    pub allowed_domains: Vec<String>,
    pub denied_domains: Vec<String>,
    pub network_mode: NetworkMode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NetworkMode {
    #[default]
    Full,
    /// Only requests that read. That cannot be seen inside TLS, so listed hosts ask like any other.
    #[serde(other)]
    Limited,
}

#[derive(Debug, PartialEq)]
pub enum Listing {
    Allowed,
    Unlisted,
    Forbidden(String),
}

impl Domains {
    pub fn extend(&mut self, other: Self) {
        self.allowed_domains.extend(other.allowed_domains);
        self.denied_domains.extend(other.denied_domains);
        if other.network_mode == NetworkMode::Limited {
            self.network_mode = NetworkMode::Limited;
        }
    }

    /// Both lists of denied hosts hold. A team's list of allowed ones replaces the user's.
    pub fn listing(&self, team: &Self, host: &str) -> Listing {
        let names = |list: &[String]| list.iter().any(|pattern| fits(pattern, host));
        let owners = [("the team's", team), ("Devin's", self)];
        if let Some((owner, _)) = owners.iter().find(|(_, own)| names(&own.denied_domains)) {
            return Listing::Forbidden(format!("it is among {owner} denied domains"));
        }
        match owners
            .iter()
            .find(|(_, own)| !own.allowed_domains.is_empty())
        {
            Some((owner, own)) if !names(&own.allowed_domains) => {
                Listing::Forbidden(format!("it is not among {owner} allowed domains"))
            }
            Some(_) if self.network_mode == NetworkMode::Full => Listing::Allowed,
            _ => Listing::Unlisted,
        }
    }
}

/// `*.` stands for any subdomain, and `**.` for the domain itself as well.
fn fits(pattern: &str, host: &str) -> bool {
    let pattern = pattern.trim().trim_end_matches('.').to_lowercase();
    let is_under = |domain: &str| host.ends_with(&format!(".{domain}"));
    match pattern.split_once('.') {
        Some(("**", domain)) => host == domain || is_under(domain),
        Some(("*", domain)) => is_under(domain),
        _ => pattern == host || pattern == "*" || pattern == "**",
    }
}
