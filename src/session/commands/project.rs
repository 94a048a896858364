//! `/trust`, which turns on only what the user has had the chance to read.

use super::{Error, Session};
use crate::base::text;
use crate::settings::project::{Project, TrustedSettings};

const MAX_NOTICE: usize = 3000;

impl Session {
    pub(super) fn trust_notice(&self, project: &Project) -> Option<String> {
        let all = (!project.trusted).then(|| project.offered.lines().join("; "))?;
        let is_whole = all.len() <= MAX_NOTICE;
        *self.shown_powers.lock() = Some(if is_whole {
            project.offered.clone()
        } else {
            TrustedSettings::default()
        });
        let waiting = if is_whole {
            text::one_line(&all, MAX_NOTICE)
        } else {
            "`/trust show` lists them".into()
        };
        Some(format!(
            "This repository's own settings are waiting for your trust: {waiting}. `/trust` turns them on."
        ))
    }

    pub(super) async fn trust(&self, argument: &str) -> Result<String, Error> {
        let (project, _) = self.survey(Default::default()).await;
        let trusted_settings = project.offered.lines();
        let is_as_shown = self
            .shown_powers
            .lock()
            .take()
            .is_none_or(|shown| shown == project.offered);
        let heading = match argument {
            "revoke" => {
                project.revoke().map_err(Error::Failed)?;
                return Ok("This repository is no longer trusted, and every \"always allow\" here is forgotten.".into());
            }
            "" | "show" if trusted_settings.is_empty() => {
                return Ok(
                    "This repository has no allow rules, hooks or MCP servers of its own.".into(),
                );
            }
            "" | "show" if project.trusted => "These are trusted:",
            "" if is_as_shown => {
                project.trust().map_err(Error::Failed)?;
                "Trusted from your next message on, until they change or you send `/trust revoke`:"
            }
            "" | "show" => {
                *self.shown_powers.lock() = Some(project.offered.clone());
                "Nothing is trusted yet. Read these as they are now, and then send `/trust`:"
            }
            _ => {
                return Err(Error::Invalid(
                    "Send /trust, /trust show or /trust revoke.".into(),
                ));
            }
        };
        Ok(format!(
            "{heading}\n\n{}",
            text::code_block(&trusted_settings.join("\n"))
        ))
    }
}
