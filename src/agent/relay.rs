//! The host of a conversation that the user does not watch: a subagent's, or a summary's.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::conversation::host::{Consent, Event, Host, Permission};
use crate::conversation::transcript::{CallKey, CallView};

const SHOWN_STEPS: usize = 8;

pub struct Relay {
    host: Arc<dyn Host>,
    call: Option<CallKey>,
    steps: Mutex<Vec<String>>,
}

impl Relay {
    /// The conversation's steps show as the progress of `call`.
    pub fn to(host: Arc<dyn Host>, call: Option<CallKey>) -> Arc<Self> {
        Arc::new(Self {
            host,
            call,
            steps: Mutex::default(),
        })
    }
}

#[async_trait]
impl Host for Relay {
    async fn show(&self, event: Event<'_>) {
        match (event, &self.call) {
            (event @ Event::Notice { .. }, _) => self.host.show(event).await,
            (Event::Call { view, .. }, Some(key)) => {
                let text = {
                    let mut steps = self.steps.lock();
                    steps.push(view.title.clone());
                    steps[steps.len().saturating_sub(SHOWN_STEPS)..].join("\n")
                };
                self.host.show(Event::Progress { key, text: &text }).await;
            }
            _ => {}
        }
    }

    /// The editor knows only the `subagent` call, so that is the one that asks.
    async fn permit(&self, request: Permission<'_>) -> Consent {
        let Some(key) = &self.call else {
            return Consent::Unattended;
        };
        let view = CallView {
            title: format!("Subagent: {}", request.view.title),
            ..request.view.clone()
        };
        let consent = self
            .host
            .permit(Permission {
                key,
                view: &view,
                ..request
            })
            .await;
        self.host.show(Event::Running { key }).await;
        consent
    }
}
