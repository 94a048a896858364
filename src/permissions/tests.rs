mod parser;
mod rules;

use std::path::Path;
use std::sync::LazyLock;

use super::*;
use crate::conversation::choices::Mode;

static TOOLS: LazyLock<Vec<ToolIdentity>> = LazyLock::new(|| {
    let tool = |name, family, other_names| ToolIdentity {
        other_names,
        ..ToolIdentity::new(name, family)
    };
    vec![
        tool("read", ToolFamily::Reads, &[]),
        tool("edit", ToolFamily::Edits, &[]),
        tool("write", ToolFamily::Edits, &[]),
        tool("apply_patch", ToolFamily::Edits, &[]),
        tool("exec", ToolFamily::Commands, &["Bash"]),
        tool("web_search", ToolFamily::Other, &[]),
        tool("webfetch", ToolFamily::Other, &["Fetch"]),
    ]
});

fn tool(name: &str) -> ToolIdentity {
    let built_in = TOOLS.iter().find(|tool| tool.name == name);
    built_in
        .cloned()
        .unwrap_or_else(|| ToolIdentity::new(name, ToolFamily::Mcp))
}

fn policy(allow: &[&str], deny: &[&str]) -> Policy {
    let pattern_roots = PatternRoots {
        root: "/work".into(),
        home: "/home".into(),
        tools: &TOOLS,
    };
    let parse = |rules: &[&str], rule_kind| {
        rules
            .iter()
            .map(|rule| Rule::parse(rule, rule_kind, &pattern_roots).unwrap())
            .collect()
    };
    Policy {
        rules: Rules {
            allow: parse(allow, RuleKind::Allow),
            deny: parse(deny, RuleKind::Restrict),
            ..Rules::default()
        },
        roots: vec![pattern_roots.root.clone()],
        pattern_roots,
        libraries: Vec::new(),
        credentials: Vec::new(),
        key_stores: Vec::new(),
        control: Vec::new(),
        ignore_files: Vec::new(),
        command_cap: CommandCap::Any,
        sandbox_required: false,
        temporary: "/scratch/tmp".into(),
    }
}

fn place(path: &Path) -> ResolvedPath {
    ResolvedPath {
        given: crate::base::paths::tidy(path),
        real: crate::base::paths::tidy(path),
        given_differs: false,
        ignored: false,
        is_as_committed: false,
    }
}

fn script(command: &str) -> Script {
    Script::parse(
        command,
        Syntax::Posix,
        Path::new("/work"),
        Path::new("/home"),
    )
}

fn verdict(policy: &Policy, mode: Mode, command: &str) -> Verdict {
    judged(policy, mode, command, false)
}

fn judged(policy: &Policy, mode: Mode, command: &str, has_sandbox: bool) -> Verdict {
    judged_script(policy, mode, script(command), has_sandbox)
}

fn judged_script(policy: &Policy, mode: Mode, script: Script, has_sandbox: bool) -> Verdict {
    let places = script.files.iter().map(|file| place(&file.path)).collect();
    let run = Run {
        script,
        places,
        surroundings: Vec::new(),
        git_is_ordinary: true,
        unsandboxed: false,
    };
    policy.judge(
        &tool("exec"),
        &[Effect::Run(run)],
        Situation {
            mode,
            has_sandbox,
            can_undo: true,
            shows_hidden_files: false,
        },
    )
}

#[test]
fn only_commands_that_read_the_workspace_run_unasked() {
    let policy = policy(&[], &[]);
    for free in [
        "ls -la src && cat a | head -n 5",
        "git log --oneline -5 2>&1",
        "sed -n 1,9p a",
        "git diff HEAD~1 -- 'a b'",
        "grep -nA 3 /etc/x a | sort -k2,2 | head -20",
        "git diff -U10 --stat; git log -n 3 --author me; git blame -L 1,5 a",
        "cd src; grep -n 'a.*$' x",
        "find . -name \"*.rs\"",
    ] {
        assert!(
            matches!(verdict(&policy, Mode::Normal, free), Verdict::Allow(_)),
            "{free}"
        );
    }
    for asks in [
        "cat ../a",
        "cat ~/a",
        "cat ~}",
        "ls 11111111111111111111>&2",
        "cat .e\"\"nv",
        "cat .e\\nv",
        "cat .en?",
        "cat {a,.env}",
        "cat $X",
        "cd; ls",
        "cd ..; ls",
        "cd -; ls",
        "./ls",
        "PATH=. ls",
        "sort -o x a",
        "uniq a b",
        "sed -n 'w xp' a",
        "tail -f a",
        "grep -r x .",
        "grep -f /etc/x a",
        "grep - .env",
        "grep -n -- - .env",
        "grep -A 1 - .env",
        "head a -n .env",
        "tail -c .env",
        "uniq - x",
        "git branch -",
        "git branch --date new",
        "cat /proc/self/cwd/a",
        "grep -A1 -- x /etc/x",
        "wc --files0-from=a",
        "find . -exec x {} +",
        "find -L .",
        "git -c a=b status",
        "git diff --output=x",
        "git branch new",
        "git show HEAD:.env",
        "git diff /etc/a /etc/b",
        "echo >&x",
        "ls &>x",
        "cat <<E\n$(x)\nE",
        "ls() { x; }; ls",
        "echo $((1))",
        "cat </dev/tcp/host/80",
        "ls\rx",
        "echo {a}>x",
    ] {
        assert!(
            matches!(verdict(&policy, Mode::Normal, asks), Verdict::Ask(_)),
            "{asks}"
        );
    }
}

#[test]
fn always_offers_a_narrow_rule_that_would_pass_the_call_or_none() {
    for (command, offered) in [
        ("cargo test -p x | tail -5", "Exec(cargo test)"),
        (
            "npm run build && python3 -m pytest -x",
            "npm scripts, Exec(python3 -m pytest)",
        ),
        ("RUST_LOG=debug cargo check", "Exec(cargo check)"),
        ("rm -r build", ""),
        ("git push", "git push"),
        ("node -e 1", ""),
        ("uv run python3 - <<'E'\nprint(1)\nE", ""),
        ("echo x | sqlite3 db", ""),
        ("echo x | bash", ""),
        ("sudo make test", ""),
        ("cargo test $X", ""),
        ("cargo test >log", ""),
    ] {
        let mut policy = policy(&[], &[]);
        let Verdict::Ask(question) = verdict(&policy, Mode::Normal, command) else {
            panic!("{command} did not ask")
        };
        let grants = if let Some(Always::Grants(grants)) = question.always {
            grants
        } else {
            Vec::new()
        };
        assert_eq!(
            grants
                .iter()
                .map(Grant::to_string)
                .collect::<Vec<_>>()
                .join(", "),
            offered
        );
        policy.rules.allow.extend(
            grants
                .iter()
                .filter_map(|grant| Rule::granted(grant, &policy.pattern_roots)),
        );
        assert_eq!(
            matches!(verdict(&policy, Mode::Normal, command), Verdict::Allow(_)),
            !offered.is_empty(),
            "{command}"
        );
    }
}

fn allow_always(policy: &mut Policy, mode: Mode, command: &str) {
    let Verdict::Ask(Question {
        always: Some(Always::Grants(grants)),
        ..
    }) = judged(policy, mode, command, true)
    else {
        panic!("{command} was offered no grant")
    };
    policy.grant(&grants);
}

#[test]
fn unproven_reads_run_in_a_sandbox_that_cannot_write() {
    let policy = policy(&[], &[]);
    for mode in [Mode::Normal, Mode::Plan, Mode::Auto] {
        for command in [
            "grep -rn /api .",
            "wc -l *.rs | sort",
            "find packages/eval | xargs wc",
            "find . -exec grep -l a {} +",
            "for f in a/*; do head \"$f\"; done",
            "D=src; rg x $D/a",
            "node --version",
        ] {
            let Verdict::Allow(approval) = judged(&policy, mode, command, true) else {
                panic!("{command}")
            };
            assert_eq!(approval.sandbox, Some(Confinement::ReadOnly), "{command}");
            assert!(approval.changes_nothing());
        }
    }
    for command in [
        "rg x ../b",
        "rg x .env",
        "D=/etc; rg x $D/a",
        "ls $HOME/*",
        "for f in a /b/*; do cat $f; done",
        "echo $TOKEN",
        "jq -n env",
        "sed '1e id' a",
        "awk '{print | c}' a",
        "sed -i s/a/b/ *",
        "ls | xargs rm",
        "find . -delete",
        "ls * >a",
        "cd; ls *",
    ] {
        let Verdict::Ask(question) = judged(&policy, Mode::Normal, command, true) else {
            panic!("{command}")
        };
        assert_eq!(question.granted().sandbox, None, "{command}");
    }
}

#[test]
fn a_grant_covers_its_kind_and_no_destructive_form() {
    let mut policy = policy(&[], &[]);
    for command in [
        "git add a",
        "git push",
        "gh pr view 1",
        "npm run build",
        "pytest",
        "make lint",
    ] {
        allow_always(&mut policy, Mode::Normal, command);
    }
    for command in [
        "git commit -m \"$(cat <<'EOF'\nIt's `done` now\nEOF\n)\"",
        "git switch -c b",
        "git push -u origin b",
        "gh api repos/a/b --jq .name",
        "env CI=1 timeout 9 npm run lint; echo \"exit $?\"",
        "source .venv/bin/activate && pytest -x",
        "make -j4 docs",
    ] {
        assert!(
            matches!(
                judged(&policy, Mode::Normal, command, true),
                Verdict::Allow(_)
            ),
            "{command}"
        );
    }
    for command in [
        "git push -uf origin b",
        "git push --forc",
        "git push origin +b",
        "git push origin :b",
        "git checkout -- .",
        "git checkout a.txt",
        "git branch -D b",
        "git stash drop",
        "git reset --hard",
        "git -c a=b add .",
        "gh api -X DELETE a",
        "gh api a -fb=c",
        "gh pr merge 1",
        "git commit -m \"$(cat <<EOF\n$(x)\nEOF\n)\"",
    ] {
        assert!(
            matches!(
                judged(&policy, Mode::Normal, command, true),
                Verdict::Ask(Question { always: None, .. })
            ),
            "{command}"
        );
    }
    for command in [
        "npm run deploy",
        "PATH=. git add a",
        "git add .env",
        "git commit -aF ../a",
        "git mv a .husky/pre-commit",
        "git push ./other",
        "make SHELL=x",
        "source a/bin/activate; git add a",
    ] {
        assert!(
            matches!(
                judged(&policy, Mode::Normal, command, true),
                Verdict::Ask(_)
            ),
            "{command}"
        );
    }
}

#[test]
fn in_auto_project_code_leaves_the_sandbox_only_by_a_grant_that_says_so() {
    let mut policy = policy(&["Exec(npm test)"], &[]);
    let sandbox = |policy: &Policy, command| match judged(policy, Mode::Auto, command, true) {
        Verdict::Allow(approval) => Some(approval.sandbox),
        _ => None,
    };
    allow_always(&mut policy, Mode::Auto, "git add a");
    assert_eq!(sandbox(&policy, "git commit -m a"), Some(None));
    assert_eq!(sandbox(&policy, "npm test && git add a"), None);
    allow_always(&mut policy, Mode::Auto, "npm test && git add a");
    assert_eq!(sandbox(&policy, "npm test && git add b"), Some(None));
    assert_eq!(
        sandbox(&policy, "npm test"),
        Some(Some(Confinement::Workspace))
    );
}
