//! `apply_patch`: changes to several files in one call.

use std::sync::OnceLock;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::revision::{self, Knowledge, Revision};
use super::{Context, Declared, Definition, Tool};
use crate::base::text::Digest;
use crate::conversation::transcript::{Audience, Diff, Kind, Outcome};
use crate::permissions::Approval;
use crate::workspace::patch::{self, Action, FilePatch};

pub fn definition() -> Definition {
    let mut definition = Definition::of::<ApplyPatch>(
        "apply_patch",
        "Changes several files at once; if any hunk does not fit, nothing changes. Format:\n*** Begin Patch\n\
         *** Update File: path\n*** Move to: new path (optional)\n@@ an earlier line, such as the function's (optional)\n \
         context line\n-old line\n+new line\n*** Add File: path\n+each line\n*** Delete File: path\n*** End Patch\n\
         Give enough context to make each hunk unique.",
    );
    definition.spec.audience = Audience::OpenAi;
    definition
}

#[derive(Deserialize, JsonSchema)]
struct ApplyPatch {
    patch: String,
    /// The files to delete, as they were when the user was asked.
    #[serde(skip)]
    shown: OnceLock<Vec<Digest>>,
}

fn paths(file: &FilePatch) -> impl Iterator<Item = &String> {
    let destination = match &file.action {
        Action::Update { move_to, .. } => move_to.as_ref().filter(|to| **to != file.path),
        _ => None,
    };
    [&file.path].into_iter().chain(destination)
}

impl ApplyPatch {
    async fn revise(
        &self,
        cx: &Context<'_>,
        approval: Option<&Approval>,
    ) -> Result<Vec<Revision>, String> {
        let (mut revisions, mut deleted) = (Vec::new(), Vec::new());
        for file in patch::parse(&self.patch)? {
            let destination = paths(&file).nth(1).cloned();
            let FilePatch { path, action } = file;
            let snapshot = revision::snapshot(cx, &path, approval).await?;
            if (destination.is_some() || action == Action::Delete)
                && snapshot.place.given.is_symlink()
            {
                return Err(format!(
                    "{path} is a link. Move or delete it with a command."
                ));
            }
            match action {
                Action::Add(content) => {
                    revisions.push(Revision::overwriting(cx, snapshot, &content).await?)
                }
                Action::Delete if revision::knowledge(cx, &snapshot) == Knowledge::Outdated => {
                    return Err(format!(
                        "{path} has changed since you read it. Read it again before you delete it."
                    ));
                }
                Action::Delete => {
                    deleted.push(Digest::of(
                        snapshot
                            .content()
                            .ok_or_else(|| format!("{path} does not exist."))?,
                    ));
                    revisions.push(Revision {
                        snapshot,
                        new: None,
                        whole: false,
                    });
                }
                Action::Update { hunks, .. } => {
                    let revise = move |file: &[u8]| match patch::apply(file, &hunks) {
                        _ if hunks.is_empty() => Ok(file.to_vec()),
                        Ok(new) => Ok(new),
                        Err(patch::Error::Hunk(old, miss)) => Err(format!(
                            "Nothing was changed. {}",
                            revision::explain(&path, file, &old, &miss)
                        )),
                        Err(patch::Error::Miss(miss)) => {
                            Err(revision::explain(&path, file, "", &miss))
                        }
                    };
                    let mut source = Revision::of(snapshot, revise).await?;
                    if let Some(destination) = destination {
                        let mut snapshot = revision::snapshot(cx, &destination, approval).await?;
                        if snapshot.content().is_some() {
                            return Err(format!(
                                "{destination} exists already. Nothing was changed."
                            ));
                        }
                        snapshot.mode = source.snapshot.mode;
                        revisions.push(Revision {
                            snapshot,
                            new: source.new.take(),
                            whole: false,
                        });
                    }
                    revisions.push(source);
                }
            }
        }
        if *self.shown.get_or_init(|| deleted.clone()) != deleted {
            return Err("A file to delete changed while the user was asked. Nothing was changed; read it again.".into());
        }
        Ok(revisions)
    }
}

#[async_trait]
impl Tool for ApplyPatch {
    fn declare(&self, cx: &Context) -> Result<Declared, String> {
        let places: Vec<_> = patch::parse(&self.patch)?
            .iter()
            .flat_map(paths)
            .map(|path| cx.place(path))
            .collect();
        let mut distinct = std::collections::HashSet::new();
        if let Some(twice) = places.iter().find(|place| !distinct.insert(&place.real)) {
            return Err(format!(
                "The patch names {} twice. Put all its hunks under one header.",
                cx.name(twice)
            ));
        }
        let names: Vec<_> = places.iter().map(|place| cx.name(place)).collect();
        Ok(Declared::new(
            Kind::Edit,
            format!("Edit {}", names.join(", ")),
            places.into_iter().flat_map(revision::effects).collect(),
        ))
    }

    async fn preview(&self, cx: &Context<'_>) -> Result<Vec<Diff>, String> {
        Ok(self
            .revise(cx, None)
            .await?
            .iter()
            .map(Revision::diff)
            .collect())
    }

    async fn run(&self, cx: &Context<'_>, approval: &Approval) -> Result<Outcome, String> {
        let lock = revision::lock(
            cx,
            patch::parse(&self.patch)?
                .iter()
                .flat_map(paths)
                .collect::<Vec<_>>(),
        )
        .await?;
        Ok(revision::commit(cx, &lock, self.revise(cx, Some(approval)).await?).await)
    }
}
