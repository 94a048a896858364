//! Adds to the transcript what a killed turn had done to files, so that it can be undone.

use super::project_setup::ProjectSetup;
use crate::conversation::journal::Journal;
use crate::conversation::transcript::{Entry, Usage};
use crate::workspace::{Workspace, summary};

/// Needs the right to write the session, and must come before anything else is added to it.
pub async fn recover(journal: &Journal, workspace: &Workspace, setup: &ProjectSetup) {
    let Some(recovered) = workspace.checkpoints.recover().await else {
        return;
    };
    let (project, _) = setup.load(Default::default()).await;
    let effects = summary::into_effects(recovered.found, &project);
    journal
        .record(Entry::Aside {
            effects,
            usage: Usage::default(),
        })
        .await;
    if let Some(path) = recovered.mended {
        let name = project.shorten(&path);
        journal.tell_user(format!("The agent was stopped while it wrote {name}. The file is as it was before that edit.")).await;
    }
    journal.saved().await;
    workspace.remove_turn_log().await;
}
