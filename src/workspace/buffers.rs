//! Decides whether the editor's text of a file or the disk's is the true one.

use std::cmp::Ordering;
use std::collections::{HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::conventions::Conventions;
use crate::base::text::Digest;

const MAX_VERSIONS: usize = 16;
/// Editors do not open larger files as text, and sending one would stall the connection.
const MAX_BUFFER: usize = 4 << 20;

/// The default is the disk alone.
#[derive(Default)]
pub struct Source {
    /// The editor's newer text, in the file's own conventions.
    pub unsaved: Option<Vec<u8>>,
    /// The editor can save the file without losing a byte.
    pub through_editor: bool,
    /// Those of the editor's buffer, in which it is given a text to save.
    pub in_editor: Conventions,
    /// Both have changes that the other lacks.
    pub conflict: bool,
}

/// What is known of one file's past.
#[derive(Default)]
pub struct History {
    /// Texts that the file has had since the editor was last seen with the disk's. A buffer that holds one of them has not caught up.
    earlier: VecDeque<Digest>,
    /// The text on disk when unsaved changes were first seen.
    unsaved_over: Option<Digest>,
    last_buffer: Option<LastBuffer>,
}

/// What the editor held when it was last asked.
struct LastBuffer {
    version: Digest,
    lines: Lines,
    /// The text that it was up to date with. `None` if it lacked changes that the disk has.
    disk: Option<Digest>,
}

/// Enough of a text to tell which of two others it is nearer to. Each line is hashed with the one before, so that
/// order counts.
struct Lines(HashSet<u32>);

impl Lines {
    fn of(text: &str) -> Self {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let lines = text.trim_start_matches('\u{feff}').lines();
        let pairs = [""].into_iter().chain(lines.clone()).zip(lines);
        Self(pairs.map(|pair| hasher.hash_one(pair) as u32).collect())
    }

    /// `Less` if it is nearer to `one`.
    fn compare_distances(&self, one: &Self, other: &Self) -> Ordering {
        let distance = |to: &Self| self.0.symmetric_difference(&to.0).count();
        distance(one).cmp(&distance(other))
    }
}

/// The file as text, if an editor's copy of it can be trusted to hold every byte.
pub fn editable(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| text.len() <= MAX_BUFFER && !text.contains('\0'))
}

/// Editors drop the byte order mark and may change line ends, so texts are compared without them.
pub fn version(text: &str) -> Digest {
    Digest::of(Conventions::default().apply(text))
}

impl History {
    /// Notes that a command has replaced `old` with `disk`, while the editor holds `buffer`.
    pub fn replaced_by_command(&mut self, old: &str, disk: &str, buffer: &str) {
        self.remember(version(old));
        // Unsaved text that was typed before the command lacks its changes, so writing it would lose them.
        if Lines::of(buffer)
            .compare_distances(&Lines::of(old), &Lines::of(disk))
            .is_lt()
        {
            self.unsaved_over.get_or_insert_with(|| version(old));
        }
    }

    /// `by_command` is whether a command may just have written the file, unseen by the checkpoints.
    pub fn weigh(&mut self, disk: &str, buffer: String, by_command: bool) -> Source {
        let (on_disk, in_editor) = (version(disk), version(&buffer));
        // The buffer may then hold a text from before the command, which we never saw. If it is unsaved work after
        // all, the editor still has it.
        if by_command && self.unsaved_over.is_none() && !self.earlier.contains(&on_disk) {
            self.remember(in_editor.clone());
        }
        let is_stale = on_disk != in_editor && self.earlier.contains(&in_editor);
        // Once the editor has had the disk's text, an earlier one in it is the user's undo.
        if on_disk == in_editor {
            self.earlier.clear();
        }
        self.remember(on_disk.clone());
        let fits_a_buffer = Conventions::of(disk).is_some();
        let conventions = Conventions::of(&buffer).unwrap_or_default();
        let is_unsaved = on_disk != in_editor && !is_stale;
        let lines = Lines::of(&buffer);
        let conflict = is_unsaved && self.lacks_changes(&lines, disk, &on_disk);
        self.last_buffer = Some(LastBuffer {
            version: in_editor,
            lines,
            disk: (!is_stale && !conflict).then_some(on_disk),
        });
        if !is_unsaved {
            self.unsaved_over = None;
            return Source {
                through_editor: fits_a_buffer && !is_stale,
                in_editor: conventions,
                ..Source::default()
            };
        }
        if conflict {
            return Source {
                conflict: true,
                ..Source::default()
            };
        }
        // The user's lines go in as an edit would, so the rest keep their line ends.
        let unsaved =
            super::edit::overwrite(disk.as_bytes(), &Conventions::default().apply(&buffer));
        Source {
            unsaved: unsaved.ok(),
            through_editor: fits_a_buffer,
            in_editor: conventions,
            conflict: false,
        }
    }

    /// Whether the unsaved text `buffer` was typed into a tab that had missed a change on the disk.
    fn lacks_changes(&mut self, buffer: &Lines, disk: &str, on_disk: &Digest) -> bool {
        if let Some(last) = &self.last_buffer
            && last.disk.as_ref() != Some(on_disk)
        {
            if last.version == *on_disk {
                // The user has saved it, and typed on.
                self.unsaved_over = None;
            } else {
                match buffer.compare_distances(&last.lines, &Lines::of(disk)) {
                    Ordering::Less => return true,
                    // The same lines changed on both sides. Unless the tab was known to lag, that was a save.
                    Ordering::Equal if last.disk.is_none() => return true,
                    Ordering::Equal | Ordering::Greater => {}
                }
            }
        }
        self.unsaved_over.get_or_insert_with(|| on_disk.clone()) != on_disk
    }

    /// Notes that the file is about to be made past a tab that holds `buffer`.
    pub fn made_past_tab(&mut self, buffer: &str) {
        self.last_buffer = Some(LastBuffer {
            version: version(buffer),
            lines: Lines::of(buffer),
            disk: None,
        });
        self.saved(Some(buffer.as_bytes()));
    }

    /// Notes that the editor has saved the file itself, so it has caught up.
    pub fn saved_by_editor(&mut self) {
        *self = Self::default();
    }

    /// Notes that `replaced`, unsaved text and all, is now in the past.
    pub fn saved(&mut self, replaced: Option<&[u8]>) {
        if let Some(last) = &mut self.last_buffer {
            last.disk = None;
        }
        self.unsaved_over = None;
        if let Some(text) = replaced.and_then(editable) {
            self.remember(version(text));
        }
    }

    fn remember(&mut self, version: Digest) {
        self.earlier.retain(|known| *known != version);
        self.earlier.push_front(version);
        self.earlier.truncate(MAX_VERSIONS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unsaved(history: &mut History, disk: &str, buffer: &str) -> Option<String> {
        let source = history.weigh(disk, buffer.into(), false);
        source
            .unsaved
            .map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn unsaved_text_takes_the_conventions_of_the_file() {
        let text = unsaved(&mut History::default(), "\u{feff}a\r\n", "a\nb\n");
        assert_eq!(text.unwrap(), "\u{feff}a\r\nb\r\n");
    }

    #[test]
    fn an_earlier_text_is_stale_until_the_editor_has_caught_up_and_then_an_undo() {
        let history = &mut History::default();
        history.saved(Some(b"old"));
        assert_eq!(unsaved(history, "new", "old"), None);
        assert_eq!(unsaved(history, "new", "new"), None);
        assert_eq!(unsaved(history, "new", "old").unwrap(), "old");
    }

    #[test]
    fn typing_right_after_a_write_past_the_editor_conflicts_until_the_tab_is_reloaded() {
        let history = &mut History::default();
        unsaved(history, "a\nb\n", "typed\nb\n");
        history.saved(Some(b"typed\nb\n"));
        for buffer in ["typed\nb!\n", "typed\nb!!\n"] {
            assert!(
                history
                    .weigh("typed\nours\n", buffer.into(), false)
                    .conflict
            );
        }
        assert!(unsaved(history, "typed\nours\n", "typed\nours\nmore\n").is_some());
    }

    #[test]
    fn a_change_that_only_repeats_a_line_is_not_taken_for_a_save() {
        let history = &mut History::default();
        unsaved(history, "old\n", "a\na\n");
        assert!(
            history
                .weigh("a\na\na\n", "a\na\nb\n".into(), false)
                .conflict
        );
    }

    #[test]
    fn changes_on_both_sides_conflict() {
        let mut history = History::default();
        assert!(!history.weigh("one", "typed".into(), false).conflict);
        assert!(history.weigh("two", "typed".into(), true).conflict);
    }

    #[test]
    fn what_a_command_wrote_wins_over_a_buffer_that_was_never_seen() {
        let source = History::default().weigh("new", "old".into(), true);
        assert!(source.unsaved.is_none() && !source.through_editor);
    }
}
