//! The built-in tools' names, and what other agents call the same tools.

/// Each tool with its other names. Letter case, `_` and `-` do not count, so `WebSearch` needs no entry.
pub const TOOL_NAMES: [(&str, &[&str]); 14] = [
    ("read", &["read_file", "view_file", "view", "NotebookRead"]),
    ("grep", &["grep_search", "search_file_content"]),
    (
        "glob",
        &["LS", "list_dir", "find_by_name", "find_file_by_name"],
    ),
    (
        "edit",
        &["MultiEdit", "NotebookEdit", "edit_file", "str_replace"],
    ),
    ("write", &["write_file", "write_to_file", "create_file"]),
    ("apply_patch", &["patch"]),
    (
        "exec",
        &[
            "Bash",
            "Shell",
            "PowerShell",
            "terminal",
            "run_command",
            "run_shell_command",
            "exec_command",
        ],
    ),
    (
        "job",
        &[
            "BashOutput",
            "KillShell",
            "KillBash",
            "get_output",
            "command_status",
        ],
    ),
    ("update_plan", &["TodoWrite", "todo_list"]),
    ("web_search", &["search_web"]),
    ("webfetch", &["Fetch", "read_url_content"]),
    ("subagent", &["Task", "Agent", "run_subagent"]),
    ("ask_user_question", &[]),
    ("exit_plan_mode", &[]),
];

/// The built-in tool that goes by `name`, here or in another agent.
pub fn tool_named(name: &str) -> Option<&'static str> {
    let plain = |name: &str| name.trim().replace(['_', '-'], "").to_lowercase();
    let wanted = plain(name);
    for (tool, others) in TOOL_NAMES {
        if plain(tool) == wanted || others.iter().any(|other| plain(other) == wanted) {
            return Some(tool);
        }
    }
    None
}

/// The kind of work that a tool does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ToolFamily {
    Reads,
    Edits,
    Commands,
    Mcp,
    Other,
}

/// What rules, hooks and profiles know a tool by. Each tool's definition holds its own.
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
