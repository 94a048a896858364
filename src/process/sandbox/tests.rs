use std::fs;
use std::path::Path;

use super::proof::trial_spec;
use crate::permissions::{Confinement, SandboxSpec};

async fn run(spec: &SandboxSpec, script: &str) -> String {
    let script = format!("exec 2>&1; {script}");
    let (mut command, _guard) = spec
        .command(&script, &spec.writable[0], None)
        .await
        .unwrap();
    let output = command.output().await.unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[tokio::test]
async fn a_command_that_only_reads_sees_only_what_is_free_and_writes_nothing() {
    for parent in ["/tmp", "/var/tmp"] {
        let folder = tempfile::tempdir_in(parent).unwrap();
        let root = folder.path();
        let mut spec = trial_spec(Confinement::ReadOnly, root).unwrap();
        fs::write(root.join("outside/free"), "FREE").unwrap();
        fs::create_dir(root.join("other")).unwrap();
        fs::write(root.join("other/file"), "").unwrap();
        std::os::unix::fs::symlink("../other", root.join("work/skills")).unwrap();
        spec.readable.push(root.join("work/skills"));

        let script = "cat plain hidden ../outside/free; test -f hidden || echo ODD; \
            ls ../other/file skills/file 2>/dev/null; touch made ../outside/made /made 2>&1 | grep -c Read-only; \
            test -e /tmp/kept && echo KEPT; touch /tmp/kept";
        for _ in 0..2 {
            assert_eq!(run(&spec, script).await, "PLAINFREE3\n");
        }
    }
}

#[tokio::test]
async fn a_worktree_finds_its_git_folder_and_a_copy_of_its_pointer_does_not() {
    let folder = tempfile::tempdir().unwrap();
    let root = &folder.path().canonicalize().unwrap();
    let mut spec = trial_spec(Confinement::ReadOnly, root).unwrap();
    let script = "git init -q main && cd main && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m First \
        && git worktree add -q ../tree && cp ../tree/.git ../work/";
    let mut setup = std::process::Command::new("sh");
    assert!(
        setup
            .args(["-c", script])
            .current_dir(root)
            .status()
            .unwrap()
            .success()
    );

    assert!(run(&spec, "git log --format=%s").await.starts_with("fatal"));
    spec.readable.push(root.join("tree"));
    assert_eq!(
        run(&spec, "git -C ../tree log --format=%s").await,
        "First\n"
    );
}

#[tokio::test]
async fn what_is_free_to_read_under_tmp_is_seen_from_the_workspace() {
    let folder = tempfile::tempdir_in(Path::new("/tmp")).unwrap();
    let spec = trial_spec(Confinement::Workspace, folder.path()).unwrap();
    fs::write(folder.path().join("outside/free"), "FREE").unwrap();
    assert_eq!(run(&spec, "cat hidden ../outside/free").await, "FREE");
}

#[tokio::test]
async fn a_command_that_only_reads_has_the_toolchains() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let spec = trial_spec(Confinement::ReadOnly, &root).unwrap();
    let script = "(cargo --version && git --version && awk 1 plain) >/dev/null && cat <<<WORKS";
    assert_eq!(run(&spec, script).await, "WORKS\n");
}
