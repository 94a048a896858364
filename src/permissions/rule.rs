//! Permission rules in Devin's syntax, and what each one matches.

use std::fmt;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};
use url::Url;

use super::script::Part;
use super::tool_names::{TOOL_NAMES, tool_named};
use super::{Access, ResolvedPath, programs};
use crate::base::paths;

/// A rule that restricts is read widely, and one that permits is read narrowly.
#[derive(Clone, Copy, PartialEq)]
pub enum Stance {
    Permits,
    Restricts,
}

/// What "always allow" keeps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    Rule(String),
    /// These words and no more, which a prefix rule cannot say.
    Command(Vec<String>),
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rule(rule) => f.write_str(rule),
            Self::Command(words) => write!(f, "exactly `{}`", words.join(" ")),
        }
    }
}

/// What a rule is held against.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Tool(&'a str),
    File(Access, &'a ResolvedPath),
    Command(&'a Part),
    Url(&'a Url),
}

#[derive(Clone)]
pub struct Rule {
    pub text: String,
    /// For a file rule with no wildcard that starts at the root or the home folder.
    pub(super) spelled_path: Option<PathBuf>,
    stance: Stance,
    pattern: Pattern,
}

#[derive(Clone)]
enum Pattern {
    File(Access, GlobSet),
    Prefix(Vec<String>),
    Exact(Vec<String>),
    Host(GlobMatcher),
    Url {
        origin: GlobMatcher,
        whole: GlobMatcher,
    },
    Tool(String),
}

/// What relative and `~` patterns start from.
#[derive(Clone)]
pub struct Anchors {
    pub root: PathBuf,
    pub home: PathBuf,
}

impl Rule {
    pub fn parse(text: &str, stance: Stance, anchors: &Anchors) -> Result<Self, String> {
        let pattern = pattern(text.trim(), stance, anchors)
            .map_err(|why| format!("the rule \"{text}\" {why}"))?;
        let inner = text.split_once('(').map_or("", |(_, rest)| {
            rest.trim_end_matches([')', '*', '/', ' ']).trim()
        });
        let path = inner
            .strip_prefix("~/")
            .map_or_else(|| inner.into(), |rest| anchors.home.join(rest));
        let spelled_path = Some(path).filter(|path| {
            path.is_absolute()
                && !inner.contains(['*', '?', '[', '{'])
                && !anchors.root.starts_with(path)
        });
        Ok(Self {
            text: text.to_owned(),
            spelled_path,
            stance,
            pattern,
        })
    }

    pub fn granted(grant: &Grant, anchors: &Anchors) -> Option<Self> {
        match grant {
            Grant::Rule(text) => Self::parse(text, Stance::Permits, anchors).ok(),
            Grant::Command(words) => Some(Self {
                text: grant.to_string(),
                spelled_path: None,
                stance: Stance::Permits,
                pattern: Pattern::Exact(words.clone()),
            }),
        }
    }

    pub fn guards_reads(&self) -> bool {
        matches!(self.pattern, Pattern::File(Access::Read, _))
    }

    pub fn matches(&self, subject: Subject) -> bool {
        let widely = self.stance == Stance::Restricts;
        match (&self.pattern, subject) {
            (Pattern::File(access, globs), Subject::File(wanted, place)) if *access == wanted => {
                if widely {
                    place
                        .spellings()
                        .any(|path| globs.is_match(&*paths::fold_unicode(&path.to_string_lossy())))
                } else {
                    globs.is_match(&place.real)
                }
            }
            (Pattern::Prefix(words), Subject::Command(part)) if widely => {
                programs::may_invoke(&part.words, words)
            }
            (Pattern::Prefix(words), Subject::Command(part)) => {
                part.words.len() >= words.len()
                    && words
                        .iter()
                        .zip(&part.words)
                        .all(|(wanted, word)| programs::fits(wanted, word))
            }
            (Pattern::Exact(words), Subject::Command(part)) => part.words == *words && !part.fed,
            (Pattern::Host(glob), Subject::Url(url)) => {
                glob.is_match(url.host_str().unwrap_or("").trim_end_matches('.'))
            }
            (Pattern::Url { origin, whole }, Subject::Url(url)) => {
                // Without any user name, and with a `*` in the host never standing for part of the path.
                let own = url.origin().ascii_serialization();
                whole.is_match(format!("{own}{}", &url[url::Position::BeforePath..]))
                    && (widely || origin.is_match(own))
            }
            (Pattern::Tool(name), Subject::Tool(tool)) => {
                let tool = tool.to_lowercase();
                let edits = |name: &str| ["edit", "write", "apply_patch"].contains(&name);
                programs::fits(name, &tool)
                    || (name.starts_with("mcp__") && tool.starts_with(&format!("{name}__")))
                    || (widely && edits(name) && edits(&tool))
            }
            _ => false,
        }
    }
}

fn pattern(text: &str, stance: Stance, anchors: &Anchors) -> Result<Pattern, String> {
    let Some((kind, rest)) = text.split_once('(') else {
        return tool_pattern(text, stance);
    };
    let inner = rest
        .strip_suffix(')')
        .ok_or("lacks its closing bracket")?
        .trim();
    let invalid = |error: globset::Error| format!("has a bad pattern: {}", error.kind());
    let glob = |pattern: &str| {
        GlobBuilder::new(pattern)
            .case_insensitive(true)
            .build()
            .map(|glob| glob.compile_matcher())
    };
    Ok(match tool_named(kind).unwrap_or_default() {
        _ if inner.is_empty() => return Err("has an empty pattern".into()),
        "read" | "write" | "edit" if stance == Stance::Restricts && starts_with_variable(inner) => {
            return Err(
                "starts with a variable, which is not filled in (use ~/ or the whole path)".into(),
            );
        }
        "exec"
            if inner
                .split_whitespace()
                .any(|word| ["|", "||", "&&", ";"].contains(&word)) =>
        {
            return Err("names several commands, and a rule is held against one at a time".into());
        }
        "read" => Pattern::File(
            Access::Read,
            file_globs(inner, stance, anchors).map_err(invalid)?,
        ),
        "write" | "edit" => Pattern::File(
            Access::Write,
            file_globs(inner, stance, anchors).map_err(invalid)?,
        ),
        "exec" => {
            // People end a prefix with `*` or `:*`, as other agents have it.
            let prefix = [":*", " *"]
                .iter()
                .find_map(|end| inner.strip_suffix(end))
                .unwrap_or(inner);
            Pattern::Prefix(
                prefix
                    .split_whitespace()
                    .map(|word| word.trim_matches(['"', '\'']).to_owned())
                    .collect(),
            )
        }
        "webfetch" => match inner.strip_prefix("domain:") {
            Some(host) if stance == Stance::Restricts => {
                Pattern::Host(glob(&format!("{{{0},*.{0}}}", host.trim())).map_err(invalid)?)
            }
            Some(host) => Pattern::Host(glob(host.trim()).map_err(invalid)?),
            None => {
                let inner = if inner.contains("://") {
                    inner.to_owned()
                } else {
                    format!("http{{s://,://}}{inner}")
                };
                let origin = inner
                    .rfind("://")
                    .and_then(|scheme| Some(&inner[..scheme + 3 + inner[scheme + 3..].find('/')?]));
                let whole = format!("{{{inner},{}/*}}", inner.trim_end_matches('/'));
                Pattern::Url {
                    origin: glob(origin.unwrap_or(&inner)).map_err(invalid)?,
                    whole: glob(&whole).map_err(invalid)?,
                }
            }
        },
        _ => return Err("is of no known kind (Read, Write, Exec, Fetch)".into()),
    })
}

fn tool_pattern(text: &str, stance: Stance) -> Result<Pattern, String> {
    if text.is_empty() || text.contains([' ', ')']) {
        return Err("is neither a tool's name nor Kind(pattern)".into());
    }
    if let Some(tool) = tool_named(text) {
        return Ok(Pattern::Tool(tool.into()));
    }
    // MCP names reach the model with these characters replaced.
    let odd = |c: char| !c.is_ascii_alphanumeric() && !"_-*".contains(c);
    let name = text.replace(odd, "_").to_lowercase();
    let may_be_mcp = name.starts_with("mcp__")
        || name
            .split_once('*')
            .is_some_and(|(stem, _)| "mcp__".starts_with(stem));
    if stance == Stance::Restricts
        && !may_be_mcp
        && !TOOL_NAMES
            .iter()
            .any(|(tool, _)| programs::fits(&name, tool))
    {
        return Err("names no tool (an MCP tool is mcp__SERVER__TOOL)".into());
    }
    Ok(Pattern::Tool(name))
}

fn starts_with_variable(pattern: &str) -> bool {
    let first = pattern.split(['/', '\\']).next().unwrap_or(pattern);
    let is_capitals =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    first.starts_with("${")
        || (first.starts_with(['$', '%']) && is_capitals(first.trim_matches(['$', '%'])))
}

/// The kind and the pattern of a rule about files.
pub fn file_pattern(rule: &str) -> Option<(&str, &str)> {
    let (kind, pattern) = rule.trim().strip_suffix(')')?.split_once('(')?;
    if matches!(tool_named(kind)?, "read" | "write" | "edit") {
        Some((kind, pattern.trim()))
    } else {
        None
    }
}

/// `path` as a pattern that matches only itself.
pub fn literal_glob(path: &Path) -> String {
    let text = path.to_string_lossy();
    globset::escape(&if cfg!(windows) {
        text.replace('\\', "/")
    } else {
        text.into_owned()
    })
}

fn file_globs(pattern: &str, stance: Stance, anchors: &Anchors) -> Result<GlobSet, globset::Error> {
    let widely = stance == Stance::Restricts;
    let pattern = pattern.replace('\\', "/");
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    let under = |folder: &Path, rest: &str| {
        format!("{}/{rest}", literal_glob(folder).trim_end_matches('/'))
    };
    let mut spellings = match pattern.strip_prefix("~/") {
        Some(rest) => vec![under(&anchors.home, rest)],
        None if pattern == "~" => vec![literal_glob(&anchors.home)],
        None if Path::new(pattern).has_root() => vec![pattern.to_owned()],
        // As in a gitignore file, a bare name stands for that name at any depth.
        None if widely && (!pattern.contains('/') || pattern.starts_with("**/")) => {
            vec![format!("**/{pattern}")]
        }
        None => vec![under(&anchors.root, pattern)],
    };
    if widely && pattern.starts_with('/') {
        spellings.push(under(&anchors.root, &pattern[1..]));
    }
    let mut set = GlobSetBuilder::new();
    for spelling in spellings {
        let spelling = if widely {
            paths::fold_unicode(&spelling).into_owned()
        } else {
            spelling
        };
        let folder = spelling
            .strip_suffix("/**")
            .filter(|folder| !folder.is_empty())
            .unwrap_or(&spelling);
        for glob in [folder.to_owned(), format!("{folder}/**"), spelling.clone()] {
            set.add(
                GlobBuilder::new(&glob)
                    .literal_separator(true)
                    .case_insensitive(widely)
                    .build()?,
            );
        }
    }
    set.build()
}
