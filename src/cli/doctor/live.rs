//! The check that spends quota: a real turn, in a folder of its own, that must read a file to answer.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::finding::{Finding, Mark};
use crate::cascade::account::Account;
use crate::conversation::host::{Consent, Event, Host, Permission, Setting};
use crate::conversation::store::SessionId;
use crate::session::{Error, Input, Part, SessionManager, SessionOptions};

#[derive(Default)]
struct Listener {
    answer: Mutex<String>,
}

#[async_trait]
impl Host for Listener {
    async fn show(&self, event: Event<'_>) {
        if let Event::Text(text) = event {
            self.answer.lock().push_str(text);
        }
    }

    async fn permit(&self, _: Permission<'_>) -> Consent {
        Consent::Unattended
    }
}

pub async fn round(account: &Arc<Account>) -> Finding {
    let (manager, id, listener) = (
        SessionManager::new(account.clone()),
        SessionId::mint(),
        Arc::new(Listener::default()),
    );
    let word = uuid::Uuid::new_v4().simple().to_string();
    let turn = async {
        let folder = tempfile::tempdir().and_then(|folder| {
            std::fs::write(folder.path().join("word.txt"), &word).map(|()| folder)
        });
        let folder = folder.map_err(|error| {
            Error::Failed(format!("A temporary folder cannot be made: {error}"))
        })?;
        let session = manager
            .create(
                id,
                SessionOptions {
                    cwd: folder.path().into(),
                    ..SessionOptions::default()
                },
                listener.clone(),
            )
            .await?;
        session.options.set(Setting::Mode, "normal").await?;
        let prompt =
            "Read word.txt with the read tool, and answer with the word in it and nothing else.";
        session
            .prompt(
                Input(vec![Part::Text(prompt.into())]),
                &session.cancellation(),
            )
            .await
    };
    let finding = match turn.await {
        Ok(_) if listener.answer.lock().contains(&word) => {
            Finding(Mark::Ok, "The model called a tool and used its result".into())
        }
        Ok(_) => Finding(
            Mark::Fail,
            "The model answered, but not with what its tool call would have shown. Try another model.".into(),
        ),
        Err(error) => Finding(Mark::Fail, error.to_string()),
    };
    let _ = manager.delete(id).await;
    finding
}
