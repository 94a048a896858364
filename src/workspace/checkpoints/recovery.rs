//! Works out what a turn had done to files when the agent was killed.

use std::path::PathBuf;
use std::time::Duration;

use super::index::Index;
use super::scan::{Found, Surroundings};
use super::stat::Stat;
use crate::base::disk;
use crate::conversation::store::{Contents, Kept, KilledTurn};
use crate::conversation::transcript::{Change, Earlier};

/// How long a command can outlive the last sign of life in the turn's log.
const LAST_MOMENTS: Duration = Duration::from_secs(5);

pub struct Recovered {
    pub found: Found,
    /// A file that was half written, and is as it was again.
    pub mended: Option<PathBuf>,
}

pub fn recover(turn: KilledTurn, surroundings: &Surroundings) -> Recovered {
    let contents = &surroundings.contents;
    let mended = turn.changes.last().and_then(|last| mend(last, contents));
    let mut found = match turn
        .baseline
        .map(|baseline| Index::load(baseline, contents))
    {
        None => Found::default(),
        Some(Ok(mut index)) => index.scan(surroundings),
        Some(Err(error)) => Found {
            problem: Some(error.into()),
            ..Found::default()
        },
    };
    // What was saved after the kill is the user's. A deletion has no time, and bringing a file back harms nothing.
    let is_later = |path: &PathBuf| {
        Stat::of(path).is_ok_and(|stat| stat.changed > turn.last_alive + LAST_MOMENTS)
    };
    let later = found.changes.extract_if(.., |change| {
        change.after.is_some() && is_later(&change.path)
    });
    found.saved_later = later.map(|change| change.path).collect();
    found.not_kept.retain(|path| !is_later(path));
    found.changes.splice(0..0, turn.changes);
    Recovered { found, mended }
}

/// A hard-linked file is written in place, so both of its contents were kept first.
fn mend(change: &Change, contents: &Contents) -> Option<PathBuf> {
    let Some(Earlier::Stored(before)) = &change.before else {
        return None;
    };
    let (Kept::Bytes(old), Kept::Bytes(new)) = (
        contents.get(before).ok()?,
        contents.get(change.after.as_ref()?).ok()?,
    ) else {
        return None;
    };
    if !disk::is_hard_linked(&change.path) {
        return None;
    }
    let now = std::fs::read(&change.path).ok()?;
    if !is_half_written(&now, &old, &new) {
        return None;
    }
    disk::replace(
        &change.path,
        Some(&now),
        &old,
        &disk::staging_path(&change.path),
    )
    .ok()?;
    Some(change.path.clone())
}

/// A write in place first grows the file by the end of `new`, then goes over it from the start, and then cuts it.
fn is_half_written(now: &[u8], old: &[u8], new: &[u8]) -> bool {
    if now == old || now == new || now.len() < old.len() {
        return false;
    }
    let written = now.iter().zip(new).take_while(|(a, b)| a == b).count();
    (written..now.len()).all(|at| Some(&now[at]) == old.get(at).or(new.get(at)))
}

#[cfg(test)]
mod tests {
    use super::is_half_written;

    #[test]
    fn only_a_state_that_a_write_passes_through_is_half_written() {
        for (now, new, expected) in [
            ("oldER", "NEWERS", true),
            ("NldERS", "NEWERS", true),
            ("NEd", "NE", true),
            ("old", "NEWERS", false),
            ("NEWERS", "NEWERS", false),
            ("the user's", "NEWERS", false),
            ("ol", "NEWERS", false),
        ] {
            assert_eq!(
                is_half_written(now.as_bytes(), b"old", new.as_bytes()),
                expected,
                "{now}"
            );
        }
    }
}
