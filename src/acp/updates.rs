//! Turns a session's events into the `session/update`s that this client can show.

use std::collections::HashMap;

use agent_client_protocol::v1::schema::{
    self as acp, SessionUpdate as Update, ToolCallStatus as Status,
};
use serde_json::json;

use super::abilities::Abilities;
use super::card;
use super::shapes::{self, meta};
use crate::base::text;
use crate::conversation::host::{Delivery, Event, Permission, Stage};
use crate::conversation::transcript::{
    CallKey, CallView, Kind, Outcome, PlanEntry, PlanStatus, Prompt, mention::Piece,
};

const MAX_SHOWN_RESULT: usize = 32 << 10;

/// What the editor has on its screen that later events build on.
pub struct Screen {
    abilities: Abilities,
    open: HashMap<CallKey, OpenCall>,
    /// Updates of the plan, which the editor shows by itself. One gets a card only if it asks or fails.
    unannounced: HashMap<CallKey, CallView>,
    /// The agent's last text did not end its line.
    mid_line: bool,
}

struct OpenCall {
    view: CallView,
    detail: Option<String>,
    in_terminal: bool,
    has_output: bool,
}

fn id(key: &CallKey) -> acp::ToolCallId {
    key.as_str().to_owned().into()
}

fn chunk(text: impl Into<String>) -> acp::ContentChunk {
    acp::ContentChunk::new(text.into().into())
}

fn markdown(text: impl Into<String>) -> acp::ToolCallContent {
    text.into().into()
}

fn kind(kind: Kind) -> acp::ToolKind {
    match kind {
        Kind::Read => acp::ToolKind::Read,
        Kind::Edit => acp::ToolKind::Edit,
        Kind::Search => acp::ToolKind::Search,
        Kind::Execute => acp::ToolKind::Execute,
        Kind::Think => acp::ToolKind::Think,
        Kind::Fetch => acp::ToolKind::Fetch,
        Kind::SwitchMode => acp::ToolKind::SwitchMode,
        Kind::Other => acp::ToolKind::Other,
    }
}

fn fields(view: &CallView) -> acp::ToolCallUpdateFields {
    acp::ToolCallUpdateFields::new()
        .title(card::title(view))
        .kind(kind(view.kind))
        .locations(card::locations(view, &[]))
}

fn change(key: &CallKey, fields: acp::ToolCallUpdateFields) -> acp::ToolCallUpdate {
    acp::ToolCallUpdate::new(id(key), fields)
}

/// The user's message, with its mentions as links again.
fn user_message(prompt: &Prompt) -> Vec<Update> {
    let words = prompt.pieces().into_iter().map(|piece| match piece {
        Piece::Text(text) => text.to_owned().into(),
        Piece::Mention { uri, name } => {
            acp::ContentBlock::ResourceLink(acp::ResourceLink::new(name, uri))
        }
    });
    let images = prompt
        .images
        .iter()
        .map(|image| acp::ContentBlock::Image(acp::ImageContent::new(&image.base64, &image.mime)));
    words
        .chain(images)
        .map(|block| Update::UserMessageChunk(acp::ContentChunk::new(block)))
        .collect()
}

fn terminal_data(key: &CallKey, data: &str) -> Update {
    let output = json!({ "terminal_output": { "terminal_id": key, "data": text::plain(data) } });
    Update::ToolCallUpdate(change(key, acp::ToolCallUpdateFields::new()).meta(meta(output)))
}

impl OpenCall {
    fn content(&self, key: &CallKey, output: &str) -> Vec<acp::ToolCallContent> {
        if self.in_terminal {
            return vec![acp::ToolCallContent::Terminal(acp::Terminal::new(
                key.as_str().to_owned(),
            ))];
        }
        let output =
            (!output.is_empty()).then(|| text::code_block(&text::clip(output, MAX_SHOWN_RESULT)));
        self.detail
            .clone()
            .into_iter()
            .chain(output)
            .map(markdown)
            .collect()
    }

    fn close(&self, key: &CallKey, outcome: &Outcome) -> Vec<Update> {
        let speaks_for_itself = matches!(
            self.view.kind,
            Kind::Read | Kind::Edit | Kind::Think | Kind::SwitchMode
        ) && !outcome.failed();
        let mut content = self.content(
            key,
            if speaks_for_itself {
                ""
            } else {
                outcome.for_user()
            },
        );
        content.extend(outcome.diffs.iter().map(card::diff));
        let status = if outcome.failed() {
            Status::Failed
        } else {
            Status::Completed
        };
        let done = change(
            key,
            acp::ToolCallUpdateFields::new()
                .status(status)
                .locations(card::locations(&self.view, &outcome.diffs))
                .content(content),
        );
        if !self.in_terminal {
            return vec![Update::ToolCallUpdate(done)];
        }
        let exit = json!({ "terminal_exit": { "terminal_id": key, "exit_code": outcome.exit_code, "signal": null } });
        let rest = if self.has_output {
            outcome.for_user().lines().next_back().unwrap_or_default()
        } else {
            outcome.for_user()
        };
        vec![
            terminal_data(key, rest),
            Update::ToolCallUpdate(done.meta(meta(exit))),
        ]
    }
}

impl Screen {
    pub fn new(abilities: Abilities) -> Self {
        Self {
            abilities,
            open: HashMap::new(),
            unannounced: HashMap::new(),
            mid_line: false,
        }
    }

    pub fn updates(&mut self, event: Event) -> Vec<Update> {
        let update = match event {
            Event::User(prompt) => return user_message(prompt),
            Event::Text(text) => {
                self.mid_line = true;
                Update::AgentMessageChunk(chunk(text))
            }
            Event::Thought(text) => Update::AgentThoughtChunk(chunk(text)),
            Event::Reply(markdown) => self.paragraph(markdown),
            // A notice is of its moment, and would only confuse when it pops up again.
            Event::Notice {
                delivery: Delivery::Replay,
                ..
            } if self.abilities.notices => return Vec::new(),
            Event::Notice { text, .. } if self.abilities.notices => {
                Update::Notice(acp::Notice::new(acp::NoticeSeverity::Info, text))
            }
            Event::Notice { text, .. } | Event::Failure(text) => self.paragraph(&format!(
                "> {}",
                text::plain_markdown(&text::one_line(text, 4000))
            )),
            Event::Call { key, view }
                if view.kind == Kind::Think && !self.open.contains_key(key) =>
            {
                self.unannounced.insert(key.clone(), view.clone());
                return Vec::new();
            }
            Event::Call { key, view } => self.announce(key, view),
            Event::Running { key } => {
                let Some(call) = self.open.get(key) else {
                    return Vec::new();
                };
                Update::ToolCallUpdate(change(
                    key,
                    fields(&call.view)
                        .status(Status::InProgress)
                        .content(call.content(key, "")),
                ))
            }
            Event::Output { key, piece, tail } => {
                return self.output(key, piece, tail).into_iter().collect();
            }
            Event::Progress { key, text } => {
                return self.output(key, text, text).into_iter().collect();
            }
            Event::Done { key, outcome } => {
                let view = self
                    .unannounced
                    .remove(key)
                    .filter(|_| outcome.plan.is_none());
                let mut updates = Vec::from_iter(view.map(|view| self.announce(key, &view)));
                if let Some(call) = self.open.remove(key) {
                    updates.extend(call.close(key, outcome));
                }
                return updates;
            }
            Event::Settled => {
                self.unannounced.clear();
                return self
                    .open
                    .drain()
                    .flat_map(|(key, call)| call.close(&key, &Outcome::failure("Interrupted.")))
                    .collect();
            }
            Event::Plan(entries) => {
                Update::Plan(acp::Plan::new(entries.iter().map(plan_entry).collect()))
            }
            Event::Usage {
                used,
                window,
                dollars,
            } => Update::UsageUpdate(
                acp::UsageUpdate::new(used, window)
                    .cost((dollars > 0.0).then(|| acp::Cost::new(dollars, "USD"))),
            ),
            Event::Compaction { key, stage } => return self.compaction(key, stage),
            Event::Options(pickers) => {
                Update::ConfigOptionUpdate(acp::ConfigOptionUpdate::new(shapes::options(pickers)))
            }
            Event::Commands(commands) => {
                let commands = commands.iter().map(|command| {
                    let input = command.hint.as_ref().map(|hint| {
                        acp::AvailableCommandInput::Unstructured(
                            acp::UnstructuredCommandInput::new(hint),
                        )
                    });
                    acp::AvailableCommand::new(&command.name, &command.description).input(input)
                });
                Update::AvailableCommandsUpdate(acp::AvailableCommandsUpdate::new(
                    commands.collect(),
                ))
            }
            Event::Title(title) => {
                Update::SessionInfoUpdate(acp::SessionInfoUpdate::new().title(title.to_owned()))
            }
        };
        vec![update]
    }

    /// The call as a permission request shows it: all that the user approves, and why it asks. First comes its
    /// announcement, if it has had none.
    pub fn asking(&mut self, request: &Permission) -> (Option<Update>, acp::ToolCallUpdate) {
        let announcement = self
            .unannounced
            .remove(request.key)
            .map(|view| self.announce(request.key, &view));
        let reason = (!request.reason.is_empty())
            .then(|| format!("{}.", text::plain_markdown(request.reason)));
        let words = card::detail(request.view, self.abilities)
            .into_iter()
            .chain(reason);
        let content = request
            .diffs
            .iter()
            .map(card::diff)
            .chain(words.map(markdown));
        let fields = fields(request.view)
            .status(Status::Pending)
            .locations(card::locations(request.view, request.diffs))
            .content(content.collect::<Vec<_>>());
        (announcement, change(request.key, fields))
    }

    fn paragraph(&mut self, markdown: &str) -> Update {
        let gap = if std::mem::take(&mut self.mid_line) {
            "\n\n"
        } else {
            ""
        };
        Update::AgentMessageChunk(chunk(format!("{gap}{markdown}\n\n")))
    }

    fn announce(&mut self, key: &CallKey, view: &CallView) -> Update {
        let call = OpenCall {
            view: view.clone(),
            detail: card::detail(view, self.abilities),
            in_terminal: view.kind == Kind::Execute && self.abilities.terminal_output,
            has_output: false,
        };
        let (content, terminal) = (
            call.content(key, ""),
            call.in_terminal.then(|| {
                let folder = view.folder.as_ref().map(|folder| folder.to_string_lossy());
                json!({ "terminal_info": { "terminal_id": key, "cwd": folder } })
            }),
        );
        if self.open.insert(key.clone(), call).is_some() {
            return Update::ToolCallUpdate(change(key, fields(view).content(content)));
        }
        let call = acp::ToolCall::new(id(key), card::title(view))
            .kind(kind(view.kind))
            .status(Status::InProgress);
        Update::ToolCall(
            call.locations(card::locations(view, &[]))
                .content(content)
                .meta(terminal.and_then(meta)),
        )
    }

    /// A terminal takes each new piece. Without one, the content is replaced with the tail.
    fn output(&mut self, key: &CallKey, piece: &str, tail: &str) -> Option<Update> {
        let call = self.open.get_mut(key)?;
        call.has_output = true;
        let replace = || {
            Update::ToolCallUpdate(change(
                key,
                acp::ToolCallUpdateFields::new().content(call.content(key, tail)),
            ))
        };
        Some(if call.in_terminal {
            terminal_data(key, piece)
        } else {
            replace()
        })
    }

    fn compaction(&mut self, key: &CallKey, stage: Stage) -> Vec<Update> {
        use acp::CompactionStatus as Compaction;
        if self.abilities.compaction {
            let update = |status| acp::CompactionUpdate::new(key.as_str().to_owned(), status);
            return vec![Update::CompactionUpdate(match stage {
                Stage::Started => update(Compaction::InProgress),
                Stage::Done(summary) => {
                    update(Compaction::Completed).summary(vec![summary.to_owned().into()])
                }
                Stage::Failed(error) => update(Compaction::Failed).error(error.to_owned()),
                Stage::Cancelled => update(Compaction::Cancelled),
            })];
        }
        let view = CallView::new(Kind::Other, "Compact the conversation");
        let mut updates = if self.open.contains_key(key) {
            Vec::new()
        } else {
            vec![self.announce(key, &view)]
        };
        let outcome = match stage {
            Stage::Started => return updates,
            Stage::Done(summary) => Outcome::success(summary),
            Stage::Failed(error) => Outcome::failure(error),
            Stage::Cancelled => Outcome::failure("Cancelled."),
        };
        updates.extend(self.updates(Event::Done {
            key,
            outcome: &outcome,
        }));
        updates
    }
}

fn plan_entry(entry: &PlanEntry) -> acp::PlanEntry {
    let status = match entry.status {
        PlanStatus::Pending => acp::PlanEntryStatus::Pending,
        PlanStatus::InProgress => acp::PlanEntryStatus::InProgress,
        PlanStatus::Completed => acp::PlanEntryStatus::Completed,
    };
    // It is shown as Markdown, which a model that uses backticks has allowed for.
    let content = if entry.content.contains('`') {
        entry.content.clone()
    } else {
        card::literal(&entry.content)
    };
    acp::PlanEntry::new(content, acp::PlanEntryPriority::Medium, status)
}
