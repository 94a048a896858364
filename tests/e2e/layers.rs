//! Holds the code to the layer table in `docs/architecture.md`, and keeps its files from importing each other in a circle.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use regex::Regex;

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

/// The segments of a path, such as `["base", "text"]`.
type Segments = Vec<String>;

/// What one file says about names.
#[derive(Default)]
struct Module {
    /// Every path with a `::` in it. A `{..}` list gives one for each of its members.
    paths: Vec<Segments>,
    /// What each name from a `use` stands for.
    imports: HashMap<String, Segments>,
    defined: BTreeSet<String>,
}

impl Module {
    fn parse(source: &str) -> Self {
        // Comments, strings and characters are matched whole, so that nothing inside them counts.
        static TOKEN: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
            Regex::new(
                r##"//.*|r#"(?s:.*?)"#|r"[^"]*"|"(?s:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|::|\w+|\S"##,
            )
            .unwrap()
        });
        // A test module ends its file, and may use its parent.
        let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let tokens: Vec<_> = TOKEN
            .find_iter(source)
            .map(|token| token.as_str())
            .filter(|token| !token.starts_with("//"))
            .collect();

        let (mut module, mut rest) = (Self::default(), &tokens[..]);
        loop {
            rest = match rest {
                ["use", tail @ ..] => module.read_path(Vec::new(), tail, true),
                [_, "::", ..] => module.read_path(Vec::new(), rest, false),
                [
                    "fn" | "struct" | "enum" | "trait" | "type" | "const" | "static",
                    name,
                    ..,
                ] => {
                    module.defined.insert(name.to_string());
                    &rest[1..]
                }
                [_, tail @ ..] => tail,
                [] => return module,
            };
        }
    }

    /// Reads the rest of a path that starts with `path`, and returns the tokens after it.
    fn read_path<'a>(
        &mut self,
        mut path: Segments,
        mut tokens: &'a [&'a str],
        is_use: bool,
    ) -> &'a [&'a str] {
        while let [segment, "::", tail @ ..] = tokens {
            path.push(segment.to_string());
            tokens = tail;
        }
        if tokens[0] == "{" {
            while tokens[0] != "}" && tokens[1] != "}" {
                tokens = self.read_path(path.clone(), &tokens[1..], is_use);
            }
            // Past the closing brace, and a comma before it.
            return &tokens[if tokens[0] == "}" { 1 } else { 2 }..];
        }

        if tokens[0] != "self" {
            path.push(tokens[0].to_owned());
        }
        let (name, rest) = match tokens {
            [_, "as", alias, rest @ ..] if is_use => (alias.to_string(), rest),
            _ => (path.last().unwrap().clone(), &tokens[1..]),
        };
        if is_use {
            self.imports.insert(name, path.clone());
        }
        self.paths.push(path);
        rest
    }
}

/// The module that defines what `path` names in the module `at`, past any re-export. `None` for another crate's item,
/// and for a module itself: only using something of a module's depends on it.
fn definer(
    modules: &BTreeMap<Segments, Module>,
    at: &[String],
    path: &[String],
) -> Option<Segments> {
    let (first, rest) = path.split_first()?;
    let (module, child) = (modules.get(at)?, [at, &path[..1]].concat());
    match first.as_str() {
        "crate" => definer(modules, &[], rest),
        "super" => definer(modules, at.split_last()?.1, rest),
        "self" => definer(modules, at, rest),
        _ if !rest.is_empty() && modules.contains_key(&child) => definer(modules, &child, rest),
        name if name == "*" || module.defined.contains(name) => Some(at.to_vec()),
        name => {
            let import = module.imports.get(name)?;
            if import[0] == name && !modules.contains_key(&child) {
                return None;
            }
            definer(modules, at, &[import, rest].concat())
        }
    }
}

/// Each group of modules that import each other. `sources` has each file's path below `src/`, and its text.
fn circles(sources: &[(String, String)]) -> BTreeSet<Vec<String>> {
    let mut modules = BTreeMap::new();
    for (file, source) in sources {
        let name = file
            .trim_end_matches(".rs")
            .split('/')
            .filter(|part| !["mod", "main"].contains(part));
        modules.insert(
            name.map(String::from).collect::<Segments>(),
            Module::parse(source),
        );
    }

    let mut reached: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (name, module) in &modules {
        let used = module
            .paths
            .iter()
            .filter_map(|path| definer(&modules, name, path));
        reached.insert(
            name.join("::"),
            used.filter(|used| used != name)
                .map(|used| used.join("::"))
                .collect(),
        );
    }
    // Whoever reaches a module also reaches all that it does.
    for via in modules.keys().map(|name| name.join("::")) {
        let onward = reached[&via].clone();
        for known in reached.values_mut().filter(|known| known.contains(&via)) {
            known.extend(onward.iter().cloned());
        }
    }

    let mut circles = BTreeSet::new();
    for (name, known) in reached.iter().filter(|(name, known)| known.contains(*name)) {
        circles.insert(
            known
                .iter()
                .filter(|other| reached[*other].contains(name))
                .cloned()
                .collect(),
        );
    }
    circles
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Vec::new();
    for file in World::files_under(&src) {
        let name = file.strip_prefix(&src).unwrap().to_str().unwrap();
        if name.ends_with(".rs") && !name.ends_with("tests.rs") {
            sources.push((name.to_owned(), std::fs::read_to_string(&file).unwrap()));
        }
    }
    let circles = circles(&sources);
    assert!(circles.is_empty(), "These import each other: {circles:?}");
}

#[test]
fn a_circle_is_found_through_re_exports_and_not_through_comments() {
    let found = |second: &str| {
        let files = [
            ("main.rs", "mod a;"),
            ("a/mod.rs", "pub use {one::One, two::Two};"),
            (
                "a/one.rs",
                "use crate::a::{self, x::{Y, Z,}}; struct One(a::Two);",
            ),
            ("a/two.rs", second),
        ];
        circles(&files.map(|(file, source)| (file.to_owned(), source.to_owned())))
    };
    assert_eq!(
        found("struct Two(super::One);"),
        [vec!["a::one".to_owned(), "a::two".to_owned()]].into()
    );
    assert!(found("struct Two; // super::One").is_empty());
}
