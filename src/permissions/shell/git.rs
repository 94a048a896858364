//! A git command's subcommand, and whether it only reads.

use super::arguments::{Arguments, KnownOptions};
use super::command_kind::CommandKind;
use super::words::{has_option, listed};

const NAME_READS: &str = "status rev-parse ls-files ls-tree merge-base describe shortlog for-each-ref show-ref \
    check-ignore check-attr count-objects name-rev cherry show-branch";
const CONTENT_READS: &str =
    "log rev-list diff show grep blame cat-file diff-tree diff-index range-diff whatchanged";

pub struct GitCall<'a> {
    /// The value of `-C`.
    pub folder: Option<&'a str>,
    pub subcommand: &'a str,
    pub arguments: &'a [String],
}

impl<'a> GitCall<'a> {
    pub fn of(words: &'a [String]) -> Option<Self> {
        let (mut rest, mut folder) = (
            words.split_first().filter(|(git, _)| *git == "git")?.1,
            None,
        );
        loop {
            rest = match rest {
                [option, after @ ..] if option == "--no-pager" => after,
                [option, value, after @ ..] if option == "-C" && folder.is_none() => {
                    folder = Some(value.as_str());
                    after
                }
                [subcommand, arguments @ ..] => {
                    return Some(Self {
                        folder,
                        subcommand,
                        arguments,
                    });
                }
                [] => return None,
            };
        }
    }

    fn first(&self) -> &str {
        self.arguments.first().map_or("", String::as_str)
    }

    pub fn parse(&self, short: &'static str, long: &'static str) -> Option<Arguments<'a>> {
        Arguments::parse(self.arguments, KnownOptions { short, long })
    }

    /// Whether this is the form that only lists, of a subcommand that also changes things.
    pub fn only_lists(&self) -> bool {
        const FILTERS: [&str; 6] = ["l", "list", "contains", "merged", "no-merged", "points-at"];
        let lists = || {
            let parsed = self.parse("arvl", "all remotes verbose list show-current contains merged no-merged points-at sort= format= no-color")?;
            Some(parsed.operands.is_empty() || parsed.has_any(&FILTERS))
        };
        match (self.subcommand, self.arguments) {
            ("branch" | "tag", _) => lists() == Some(true),
            ("stash", [_]) => self.first() == "list",
            ("worktree", _) => self.first() == "list",
            ("remote", _) => self.first() == "get-url",
            // Other settings may hold tokens.
            ("config", [key] | [_, key]) => {
                (self.arguments.len() == 1 || self.first() == "--get")
                    && (listed("user.name user.email core.hooksPath remote.origin.url", key)
                        || key.starts_with("branch."))
            }
            _ => false,
        }
    }
}

/// A read whose options are not all known.
pub fn unproven_read(words: &[String]) -> Option<(CommandKind, Vec<&str>)> {
    let call = GitCall::of(words)?;
    let kind = match call.subcommand {
        _ if call
            .arguments
            .iter()
            .any(|word| word.starts_with("--output")) =>
        {
            return None;
        }
        "status" if has_option(call.arguments, "v", "v ve ver verb verbo verbos verbose") => {
            CommandKind::GitAnyContent
        }
        name if listed(NAME_READS, name) || call.only_lists() => CommandKind::Searches,
        name if listed(CONTENT_READS, name) => CommandKind::GitAnyContent,
        "stash" if listed("list show", call.first()) => CommandKind::GitAnyContent,
        "reflog" if !listed("expire delete drop write", call.first()) => CommandKind::GitAnyContent,
        "format-patch" if has_option(call.arguments, "", "stdout") => CommandKind::GitAnyContent,
        "submodule" if call.first() == "status" => CommandKind::Searches,
        _ => return None,
    };
    let paths = call.arguments.iter().map(String::as_str);
    let paths = paths.filter(|word| call.subcommand != "grep" && !word.starts_with('-'));
    Some((kind, paths.chain(call.folder).collect()))
}
