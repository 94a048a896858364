//! What rules, hooks and profiles know a tool by.

/// The kind of work that a tool does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToolFamily {
    Reads,
    Edits,
    Commands,
    Mcp,
    Other,
}

/// Each tool's definition holds its own.
#[derive(Clone, Debug)]
pub struct ToolIdentity {
    pub name: String,
    pub family: ToolFamily,
    /// What other agents call it.
    pub other_names: &'static [&'static str],
    /// Tools whose work it can do too, so that whatever names one of them names it as well.
    pub stands_for: &'static [&'static str],
}

impl ToolIdentity {
    pub fn new(name: &str, family: ToolFamily) -> Self {
        Self {
            name: name.to_owned(),
            family,
            other_names: &[],
            stands_for: &[],
        }
    }

    /// Letter case, `_` and `-` do not count, so `WebSearch` is `web_search`.
    pub fn is_named(&self, word: &str) -> bool {
        let plain = |name: &str| name.trim().replace(['_', '-'], "").to_lowercase();
        let word = plain(word);
        plain(&self.name) == word || self.other_names.iter().any(|other| plain(other) == word)
    }
}
