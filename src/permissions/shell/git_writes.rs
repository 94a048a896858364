//! Which of git's writes are everyday work, and which can lose it.

use super::git::GitCall;
use super::offer::Offer;
use super::words::listed;

/// Options are allowed one by one, since git takes `--force` by many spellings.
pub fn offer(call: &GitCall) -> Offer {
    let everyday = || Offer::Kind("everyday git".into());
    let own = || Offer::Kind(format!("git {}", call.subcommand));
    let (short, long) = match call.subcommand {
        "add" => ("AuNnv", "all update intent-to-add dry-run verbose"),
        "commit" => (
            "am:F:qsS",
            "all message= file= quiet signoff amend no-edit allow-empty fixup= author= no-gpg-sign",
        ),
        "checkout" => ("bqt", "quiet track no-track detach"),
        "switch" => ("cqtd", "create quiet track no-track detach"),
        "branch" => (
            "dmu:",
            "delete move track no-track set-upstream-to= unset-upstream",
        ),
        "tag" => ("am:s", "annotate message="),
        "stash" => (
            "um:qk",
            "include-untracked message= quiet keep-index index staged",
        ),
        "merge" | "cherry-pick" | "revert" => (
            "m:qnx",
            "ff-only no-ff no-edit no-commit squash quiet continue",
        ),
        "rebase" => ("q", "continue onto= autostash autosquash quiet"),
        "rm" => ("rq", "cached quiet"),
        "restore" => ("Sq", "staged"),
        "reset" => ("q", "soft mixed quiet"),
        "fetch" | "pull" => (
            "pqtv",
            "all prune quiet tags no-tags depth= unshallow ff-only rebase no-rebase autostash no-edit",
        ),
        "ls-remote" => ("ht", "heads tags refs symref exit-code"),
        "push" => (
            "uqvn",
            "set-upstream quiet verbose dry-run tags follow-tags",
        ),
        "worktree" => ("b:q", "detach quiet"),
        "mv" | "config" | "remote" | "clone" | "init" | "apply" | "submodule"
            if !call.arguments.iter().any(|word| {
                word.starts_with("--f")
                    || (word.starts_with('-') && !word.starts_with("--") && word.contains('f'))
            }) =>
        {
            return Offer::Exact;
        }
        _ => return Offer::Nothing,
    };
    let Some(parsed) = call.parse(short, long) else {
        return Offer::Nothing;
    };
    let operands = &parsed.operands[..];
    match call.subcommand {
        // Only the disk tells a branch from a path whose changes would be lost.
        "checkout" => match operands {
            _ if parsed.separator.is_some() => Offer::Nothing,
            _ if parsed.has_any(&["b", "t", "track", "detach"]) => everyday(),
            [name] if listed("main master develop trunk -", name) => everyday(),

            _ => Offer::Nothing,
        },
        "stash"
            if operands
                .first()
                .is_some_and(|action| !listed("push pop apply save", action)) =>
        {
            Offer::Nothing
        }
        "restore" if !parsed.has_any(&["S", "staged"]) => Offer::Nothing,
        "fetch" | "pull" | "push" | "ls-remote" => match operands {
            _ if operands
                .iter()
                .skip(1)
                .any(|name| name.starts_with(['+', ':'])) =>
            {
                Offer::Nothing
            }
            _ if parsed.has_any(&["p", "prune"])
                && operands.iter().any(|name| name.contains(':')) =>
            {
                Offer::Nothing
            }
            // Any other word may be an address, or a folder with hooks of its own.
            [remote, ..] if !listed("origin upstream", remote) => Offer::Exact,
            _ if call.subcommand == "push" => own(),
            _ => everyday(),
        },
        "worktree" => Offer::Exact,
        "rebase" | "reset" | "rm" => own(),
        _ => everyday(),
    }
}
