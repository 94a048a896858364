//! What a rule matches.

use super::*;
use crate::permissions::rule::Subject;

#[test]
fn a_deny_rule_holds_for_every_name_that_powershell_and_cmd_have_for_a_command() {
    let policy = policy(
        &[],
        &[
            "Exec(rm -rf)",
            "Exec(Invoke-WebRequest)",
            "Read(private/a)",
            "Write(kept)",
        ],
    );
    let is_denied = |command: &str, syntax| {
        let script = Script::parse(command, syntax, Path::new("/work"), Path::new("/home"));
        matches!(
            judged_script(&policy, Mode::Bypass, script, false),
            Verdict::Deny(_)
        )
    };
    for command in [
        "TYPE private/a",
        "$text = gc -Path:private/a",
        "sl private; type b,a",
        "ls | % { del kept }",
        "ri -Recurse -Force b",
        "copy b kept",
        "ni kept",
        "iwr example.com",
    ] {
        assert!(is_denied(command, Syntax::PowerShell), "{command}");
    }
    for command in [
        "cmd /c type private/a",
        "pwsh -c 'ls; erase kept'",
        "powershell -ExecutionPolicy Bypass -Command 'del kept'",
        "timeout 5 cmd /c del kept",
    ] {
        assert!(is_denied(command, Syntax::Posix), "{command}");
    }
    for command in ["type kept", "del b", "echo type private/a"] {
        assert!(!is_denied(command, Syntax::PowerShell), "{command}");
    }
}

#[test]
fn a_deny_rule_sees_through_spelling_wrappers_and_nesting() {
    let policy = policy(
        &["exec"],
        &[
            "Exec(git push)",
            "Exec(rm)",
            "Exec(chmod -Rf)",
            "Exec(npm run deploy*)",
            "Write(lock)",
            "Exec(chown me $HOME)",
        ],
    );
    let is_denied =
        |command: &str| matches!(verdict(&policy, Mode::Bypass, command), Verdict::Deny(_));
    let nested = format!("{}rm x{}", "$(".repeat(5000), ")".repeat(5000));
    for command in [
        "/bin/r'm' x",
        "chmod -fvR 7 x",
        "chown me \"$HOME\"",
        "npm run deploy:prod",
        "bash <<E\ngit push\nE",
        "bash -c -o pipefail 'rm x'",
        "echo 'git push' | sh",
        "(echo git push; true) | tee log | sudo bash -s",
        "printf 'cd a\\ngit %s\\n' push | sh",
        "cat <<'E' | bash\ngit push\nE",
        "bash <(echo 'git push')",
        "eval \"$(echo git push)\"",
        "echo push | xargs git",
        "trap 'git push' EXIT",
        "flock f -c 'git push'",
        "env -S'git push'",
        "script -qc 'git push' /dev/null",
        "nohup watch -n 1 'git push'",
        "cp a lock",
        "sed -i s/a/b/ lock",
        "A=1 timeout 5 git -C d push",
        "bash -lc 'x; rm y'",
        "for f in *; do rm $f; done",
        "case a in a) rm x;; esac",
        "echo ${x:-$(rm y)}",
        &nested,
    ] {
        assert!(is_denied(command), "{command}");
    }
    for lines in [60, 5000] {
        assert!(is_denied(&format!(
            "cat >lock <<'E'\n{}E",
            "print(a[i])\n".repeat(lines)
        )));
    }
    assert!(!is_denied(&format!(
        "cat >a <<'E'\n{}# rm\nE",
        "print(a[i])\n".repeat(500)
    )));
    for command in [
        "git stash push",
        "chmod -R 7 x",
        "cp lock a",
        "echo rm",
        "rmdir x",
        "git commit -m 'push'",
        "echo rm; sh a.sh",
        "timeout 5 git commit -m 'rm a'",
    ] {
        assert!(!is_denied(command), "{command}");
    }
}

#[test]
fn restrictions_are_read_widely_and_permissions_narrowly() {
    let pattern_roots = policy(&[], &[]).pattern_roots;
    let matches = |rule: &str, subject: Subject| {
        [RuleKind::Allow, RuleKind::Restrict].map(|rule_kind| {
            Rule::parse(rule, rule_kind, &pattern_roots)
                .unwrap()
                .matches(subject)
        })
    };
    let [nested, upper, home] =
        ["/work/a/key.txt", "/work/SRC/x", "/home/n/x"].map(|path| place(Path::new(path)));
    let [url, disguised] =
        ["https://me@api.example.com/v1", "https://x.org/a.com/v1"].map(|url| url.parse().unwrap());
    assert_eq!(
        matches("Read(key.txt)", Subject::File(Access::Read, &nested)),
        [false, true]
    );
    assert_eq!(
        matches("Write(src/**)", Subject::File(Access::Write, &upper)),
        [false, true]
    );
    assert_eq!(
        matches("read( ~/n/ )", Subject::File(Access::Read, &home)),
        [true, true]
    );
    assert_eq!(
        matches("Write(**)", Subject::File(Access::Write, &home)),
        [false, true]
    );
    assert_eq!(
        matches("Fetch(domain:example.com)", Subject::Url(&url)),
        [false, true]
    );
    assert_eq!(
        matches("Fetch(https://api.example.com/*)", Subject::Url(&url)),
        [true, true]
    );
    assert_eq!(
        matches("Fetch(https://api.example.co)", Subject::Url(&url)),
        [false, false]
    );
    assert_eq!(
        matches("Fetch(https://*.com/v1)", Subject::Url(&disguised)),
        [false, true]
    );
    assert_eq!(
        matches("Fetch(api.example.com/v1)", Subject::Url(&url)),
        [true, true]
    );
    assert_eq!(
        matches(
            "mcp__my.server__*",
            Subject::Tool(&tool("mcp__my_server__x"))
        ),
        [true, true]
    );
    assert_eq!(matches("Bash", Subject::Tool(&tool("exec"))), [true, true]);
    assert_eq!(
        matches("WebSearch", Subject::Tool(&tool("web_search"))),
        [true, true]
    );
    assert_eq!(
        matches("mcp__*__delete", Subject::Tool(&tool("mcp__a__delete"))),
        [true, true]
    );
    assert_eq!(
        matches("edit", Subject::Tool(&tool("apply_patch"))),
        [true, true]
    );
}
