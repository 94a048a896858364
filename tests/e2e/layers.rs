//! Holds the code to the layer table in `docs/architecture.md`.

use std::collections::HashMap;
use std::path::Path;

use super::*;

/// The modules that a `crate::` path names, also in a `crate::{a, b::c}` list.
fn named(source: &str) -> impl Iterator<Item = &str> {
    let paths = source
        .split("crate::")
        .skip(1)
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => list.split('}').next().unwrap().split(',').collect(),
            None => vec![rest],
        });
    paths.map(|path| {
        path.trim()
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap()
    })
}

#[test]
fn a_module_imports_only_from_the_rows_above_its_own() {
    let rows = include_str!("../../docs/architecture.md")
        .split("## Layers")
        .nth(1)
        .unwrap()
        .lines()
        .skip_while(|line| !line.starts_with("| `"));
    let rows = rows.take_while(|line| line.starts_with('|')).map(|line| {
        line.split('|')
            .nth(1)
            .unwrap()
            .split('`')
            .skip(1)
            .step_by(2)
    });
    let level: HashMap<_, _> = rows
        .enumerate()
        .flat_map(|(level, modules)| modules.map(move |module| (module, level)))
        .collect();
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in World::files_under(&src)
        .iter()
        .filter(|file| !file.ends_with("main.rs"))
    {
        let own = file
            .strip_prefix(&src)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        let source = std::fs::read_to_string(file).unwrap();
        for used in named(&source).filter(|used| ![own, "seeded"].contains(used)) {
            assert!(level[used] < level[own], "{} uses {used}", file.display());
        }
        assert!(
            own == "acp" || !source.contains("agent_client_protocol::"),
            "{} uses the SDK",
            file.display()
        );
    }
}
