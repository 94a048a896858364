use std::sync::atomic::{AtomicBool, Ordering};

use std::sync::Arc;

use super::*;
use crate::cascade::account::Account;
use crate::conversation::host::{Consent, Event, Host, Permission};
use crate::conversation::store::SessionId;
use crate::settings::locations::Dirs;

/// No input is known to cause a panic, so this host has one, at the first reply.
struct Faulty(AtomicBool);

#[async_trait::async_trait]
impl Host for Faulty {
    async fn show(&self, event: Event<'_>) {
        assert!(
            !matches!(event, Event::Reply(_)) || self.0.swap(true, Ordering::Relaxed),
            "the planted fault"
        );
    }

    async fn permit(&self, _: Permission<'_>) -> Consent {
        Consent::Unattended
    }
}

#[tokio::test]
async fn a_panic_ends_only_its_own_prompt() {
    let folder = tempfile::tempdir().unwrap();
    let [home, config, data, cache, cwd] = [(); 5].map(|()| folder.path().to_owned());
    let manager = SessionManager::new(Account::new(Dirs {
        home,
        config,
        data,
        cache,
    }));
    let session = manager
        .create(
            SessionId::mint(),
            SessionOptions {
                cwd,
                ..SessionOptions::default()
            },
            Arc::new(Faulty(false.into())),
        )
        .await
        .unwrap();
    let undo = async || {
        session
            .prompt(
                Input(vec![Part::Text("/undo".into())]),
                &session.cancellation(),
            )
            .await
    };
    assert!(undo().await.unwrap_err().to_string().contains("hit a bug"));
    assert_eq!(undo().await.unwrap().stop, Stop::EndTurn);
}
