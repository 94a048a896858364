//! Files that are special by their name: those that grant or run things, and those that hold secrets.

use std::ffi::OsStr;
use std::path::Path;

/// Writing one of these can make a program run later, or change what the agent may do.
pub const CONTROL_NAMES: [&str; 14] = [
    ".git",
    ".devin",
    ".windsurf",
    ".agents",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".vscode",
    ".zed",
    ".idea",
    ".husky",
    ".mcp.json",
    ".envrc",
];
/// Under the home folder: keys, histories, browsers' profiles and other agents' sign-ins.
pub const KEY_STORES: [&str; 47] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".config/gh",
    ".config/gcloud",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".password-store",
    ".local/share/keyrings",
    "Library/Keychains",
    ".bash_history",
    ".zsh_history",
    ".zsh_sessions",
    ".python_history",
    ".node_repl_history",
    ".psql_history",
    ".mysql_history",
    ".local/share/fish/fish_history",
    ".pgpass",
    ".mozilla",
    ".config/mozilla",
    ".config/google-chrome",
    ".config/chromium",
    ".config/microsoft-edge",
    ".config/BraveSoftware",
    "snap/firefox",
    "Library/Safari",
    "Library/Cookies",
    "Library/Application Support/Google/Chrome",
    "Library/Application Support/Firefox",
    "Library/Application Support/Microsoft Edge",
    "Library/Application Support/BraveSoftware",
    "Library/Application Support/Arc",
    ".claude/.credentials.json",
    ".claude.json",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    ".local/share/opencode/auth.json",
    ".config/github-copilot",
    ".pi/agent/auth.json",
];

/// A name as the most forgiving file system reads it: Windows drops trailing dots, spaces and stream names.
fn folded(name: &OsStr) -> String {
    let name = name.to_string_lossy().to_lowercase();
    name.split(':')
        .next()
        .unwrap_or_default()
        .trim_end_matches(['.', ' '])
        .to_owned()
}

pub fn is_control(path: &Path, ignore_files: &[&str]) -> bool {
    let hidden = path
        .iter()
        .filter(|part| part.as_encoded_bytes().starts_with(b"."));
    hidden
        .map(folded)
        .any(|name| CONTROL_NAMES.contains(&&*name) || ignore_files.contains(&&*name))
}

pub fn is_secret(path: &Path) -> bool {
    let name = path.file_name().map(folded).unwrap_or_default();
    let is_example = name.split(['.', '-', '_']).any(|word| {
        [
            "example", "examples", "sample", "template", "dist", "defaults",
        ]
        .contains(&word)
    });
    let is_key = ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"]
        .iter()
        .any(|stem| name.starts_with(stem))
        || [".pem", ".key", ".p12", ".pfx", ".ppk", ".jks"]
            .iter()
            .any(|extension| name.ends_with(extension));
    let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let is_certificate = name == "ca.pem" || (has_any(&["cert", "chain"]) && !has_any(&["key"]));
    let is_public_key = has_any(&["public"]) && !has_any(&["cert"]);
    let is_public = name.ends_with(".pub")
        || (name.ends_with(".pem")
            && (is_certificate || is_public_key)
            && !has_any(&["priv", "secret"]));
    (name.starts_with(".env") && !is_example) || (is_key && !is_public)
}

/// A process's environment or memory, where a key would be.
pub fn is_process_memory(path: &Path) -> bool {
    path.starts_with("/proc")
        && ["environ", "mem", "kcore"]
            .iter()
            .any(|name| path.ends_with(name))
}
