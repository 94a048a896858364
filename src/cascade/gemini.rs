//! Rewrites a JSON schema in the small dialect that Gemini takes.

use serde_json::{Map, Value, json};

/// References may form a cycle, or fan out without end.
const MAX_DEPTH: usize = 12;
const MAX_NODES: usize = 2000;
/// Dropped, and told in the description instead.
const CONSTRAINTS: [&str; 12] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "pattern",
    "format",
    "minItems",
    "maxItems",
    "default",
];

pub fn schema(root: &Value) -> Value {
    let mut schema = Rewrite {
        root,
        open: Vec::new(),
        nodes: 0,
    }
    .node(root, 0);
    schema.insert("type".into(), "object".into());
    schema.into()
}

struct Rewrite<'a> {
    root: &'a Value,
    /// The references being expanded.
    open: Vec<&'a str>,
    nodes: usize,
}

impl<'a> Rewrite<'a> {
    fn node(&mut self, schema: &'a Value, depth: usize) -> Map<String, Value> {
        self.nodes += 1;
        let mut out = Map::new();
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            out.insert("type".into(), "object".into());
            return out;
        }
        self.inherit(schema, depth, &mut out);
        let types = schema["type"]
            .as_array()
            .map_or_else(|| vec![&schema["type"]], |types| types.iter().collect());
        if types.iter().any(|name| *name == "null") {
            out.insert("nullable".into(), true.into());
        }
        if let Some(name) = types
            .into_iter()
            .find(|name| name.is_string() && *name != "null")
        {
            out.insert("type".into(), name.clone());
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let property = self.node(property, depth + 1);
            out.entry("properties").or_insert_with(|| json!({}))[name] = property.into();
        }
        if let Some(required) = schema["required"].as_array() {
            let known = |name: &&Value| {
                name.as_str().is_some_and(|name| {
                    out.get("properties")
                        .is_some_and(|all| all.get(name).is_some())
                })
            };
            out.insert(
                "required".into(),
                required.iter().filter(known).cloned().collect(),
            );
        }
        if out.get("type").is_some_and(|name| name == "array") && !out.contains_key("items") {
            out.insert(
                "items".into(),
                self.node(&schema["items"], depth + 1).into(),
            );
        }
        let constants = schema
            .get("const")
            .map(std::slice::from_ref)
            .or(schema["enum"].as_array().map(Vec::as_slice));
        if let Some(constants) = constants {
            let spelled = constants
                .iter()
                .filter(|value| !value.is_null())
                .map(|value| {
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned)
                });
            out.extend([
                ("type".into(), "string".into()),
                ("enum".into(), spelled.collect()),
            ]);
        }
        let constraints = CONSTRAINTS
            .iter()
            .filter_map(|key| Some(format!("({key}: {})", schema.get(key)?)));
        let description: Vec<_> = schema["description"]
            .as_str()
            .map(str::to_owned)
            .into_iter()
            .chain(constraints)
            .collect();
        if !description.is_empty() {
            out.insert("description".into(), description.join(" ").into());
        }
        let usual = if out.contains_key("properties") {
            "object"
        } else {
            "string"
        };
        out.entry("type").or_insert(usual.into());
        out
    }

    /// Takes in what `schema` refers to, all of an `allOf`, and the first choice of an `anyOf` or `oneOf`.
    fn inherit(&mut self, schema: &'a Value, depth: usize, out: &mut Map<String, Value>) {
        if let Some(reference) = schema["$ref"].as_str() {
            match self.root.pointer(reference.trim_start_matches('#')) {
                Some(target) if !self.open.contains(&reference) => {
                    self.open.push(reference);
                    *out = self.node(target, depth + 1);
                    self.open.pop();
                }
                // The reference leads nowhere, or back into itself.
                _ => {
                    out.insert("type".into(), "object".into());
                }
            }
        }
        let list = |key: &str| schema[key].as_array().into_iter().flatten();
        let (nulls, choices): (Vec<_>, Vec<_>) = list("anyOf")
            .chain(list("oneOf"))
            .partition(|choice| choice["type"] == "null");
        if !nulls.is_empty() {
            out.insert("nullable".into(), true.into());
        }
        for part in list("allOf").chain(choices.first().copied()) {
            for (key, value) in self.node(part, depth + 1) {
                match (out.get_mut(&key), value) {
                    (Some(Value::Object(ours)), Value::Object(theirs)) => ours.extend(theirs),
                    (Some(Value::Array(ours)), Value::Array(theirs)) => ours.extend(theirs),
                    (_, value) => drop(out.insert(key, value)),
                }
            }
        }
        // A choice between constants is an enum.
        let constants: Option<Vec<_>> = choices
            .iter()
            .map(|choice| choice["const"].as_str())
            .collect();
        if let Some(constants) = constants.filter(|constants| !constants.is_empty()) {
            out.insert("enum".into(), constants.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_types_and_constants_are_simplified() {
        let rich = json!({
            "$schema": "x", "type": "object", "additionalProperties": false, "required": ["limit", "gone"],
            "properties": {
                "limit": { "type": ["integer", "null"], "exclusiveMinimum": 0 },
                "level": { "enum": [1, 2] },
                "kind": { "oneOf": [{ "const": "a" }, { "const": "b" }] },
                "filter": { "$ref": "#/$defs/F" },
            },
            "$defs": { "F": { "type": "object", "properties": { "not": { "$ref": "#/$defs/F" } } } },
        });
        let plain = json!({
            "type": "object", "required": ["limit"],
            "properties": {
                "limit": { "type": "integer", "nullable": true, "description": "(exclusiveMinimum: 0)" },
                "level": { "type": "string", "enum": ["1", "2"] },
                "kind": { "type": "string", "enum": ["a", "b"] },
                "filter": { "type": "object", "properties": { "not": { "type": "object" } } },
            },
        });
        assert_eq!(schema(&rich), plain);
    }
}
