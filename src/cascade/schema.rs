//! Takes out of a tool's schema what Claude or GPT refuses. One such schema would fail every request.

use serde_json::{Map, Value, json};

const CHOICES: [&str; 2] = ["oneOf", "anyOf"];
/// References may form a cycle, or fan out without end.
const MAX_PARTS: usize = 200;
/// The keywords whose value is a schema or a list of schemas, and those whose value is schemas by name.
const NESTING: [&str; 10] = [
    "items",
    "prefixItems",
    "additionalProperties",
    "oneOf",
    "anyOf",
    "allOf",
    "not",
    "if",
    "then",
    "else",
];
const NESTING_BY_NAME: [&str; 4] = ["properties", "patternProperties", "$defs", "definitions"];

/// Every model gets this form, since the vendor behind a router's choice is not always known.
pub fn portable(schema: &Value) -> Value {
    let mut portable = with_plain_top(schema);
    give_arrays_items(&mut portable);
    portable
}

/// Claude refuses `oneOf`, `anyOf` and `allOf` at the top. Their properties move up, and a choice is told in words.
fn with_plain_top(root: &Value) -> Value {
    let mut top = root.as_object().cloned().unwrap_or_default();
    top.retain(|key, _| !["oneOf", "anyOf", "allOf", "$ref"].contains(&key.as_str()));
    if root.as_object() == Some(&top) {
        return root.clone();
    }

    let mut merged = Merged {
        root,
        properties: Map::new(),
        sentences: Vec::new(),
        parts: 0,
    };
    let required = merged.take_in(root);
    top.insert("type".into(), "object".into());
    top.insert("properties".into(), merged.properties.into());
    if !required.is_empty() {
        top.insert("required".into(), required.into());
    }
    if !merged.sentences.is_empty() {
        let description = format!(
            "{} {}",
            root["description"].as_str().unwrap_or_default(),
            merged.sentences.join(" ")
        );
        top.insert("description".into(), description.trim().into());
    }
    top.into()
}

struct Merged<'a> {
    root: &'a Value,
    properties: Map<String, Value>,
    sentences: Vec<String>,
    parts: usize,
}

impl<'a> Merged<'a> {
    /// Takes in the properties of `part` and of all that it is made of. Returns the names that it always requires.
    fn take_in(&mut self, part: &'a Value) -> Vec<&'a str> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Vec::new();
        }
        for (name, property) in part["properties"].as_object().into_iter().flatten() {
            self.add_property(name, property);
        }

        let mut required: Vec<_> = list(part, "required")
            .iter()
            .filter_map(Value::as_str)
            .collect();
        let referred = part["$ref"]
            .as_str()
            .and_then(|target| self.root.pointer(target.trim_start_matches('#')));
        for inherited in list(part, "allOf").iter().chain(referred) {
            required.extend(self.take_in(inherited));
        }
        for keyword in CHOICES {
            let sets: Vec<_> = list(part, keyword)
                .iter()
                .map(|choice| self.take_in(choice).join(" and "))
                .collect();
            if !sets.is_empty() && !sets.iter().any(String::is_empty) {
                self.sentences
                    .push(format!("Give one of these: {}.", sets.join("; ")));
            }
        }
        required.sort_unstable();
        required.dedup();
        required
    }

    /// Where parts describe one property differently, any of the forms will do.
    fn add_property(&mut self, name: &str, property: &Value) {
        let known = self
            .properties
            .entry(name)
            .or_insert_with(|| property.clone());
        if known == property || list(known, "anyOf").contains(property) {
            return;
        }
        match known.get_mut("anyOf").and_then(Value::as_array_mut) {
            Some(forms) => forms.push(property.clone()),
            None => *known = json!({ "anyOf": [known.take(), property] }),
        }
    }
}

fn list<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema[keyword].as_array().map_or(&[], Vec::as_slice)
}

/// GPT refuses an array with no `items`.
fn give_arrays_items(schema: &mut Value) {
    let is_array =
        schema["type"] == "array" || list(schema, "type").iter().any(|name| name == "array");
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    if is_array {
        keywords.entry("items").or_insert_with(|| json!({}));
    }
    for (keyword, value) in keywords {
        let nests = NESTING.contains(&keyword.as_str());
        match value {
            Value::Object(by_name) if NESTING_BY_NAME.contains(&keyword.as_str()) => {
                by_name.values_mut().for_each(give_arrays_items);
            }
            Value::Array(schemas) if nests => schemas.iter_mut().for_each(give_arrays_items),
            nested if nests => give_arrays_items(nested),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_a_top_are_merged_even_in_a_cycle() {
        let kind = |name: &str| json!({ "properties": { "kind": { "const": name }, name: {} }, "required": [name] });
        let rich = json!({
            "allOf": [{ "$ref": "#/$defs/Base" }],
            "oneOf": [kind("id"), kind("title")],
            "$defs": { "Base": { "properties": { "space": { "type": "string" } }, "required": ["space"] } },
        });
        let plain = json!({
            "type": "object", "required": ["space"], "description": "Give one of these: id; title.",
            "properties": {
                "space": { "type": "string" }, "id": {}, "title": {},
                "kind": { "anyOf": [{ "const": "id" }, { "const": "title" }] },
            },
            "$defs": rich["$defs"],
        });
        assert_eq!(portable(&rich), plain);
        assert_eq!(
            portable(&json!({ "anyOf": [{ "$ref": "#" }] })),
            json!({ "type": "object", "properties": {} })
        );
    }

    #[test]
    fn arrays_get_items_and_values_that_only_look_like_schemas_do_not() {
        let schema = |tags: Value| json!({ "type": "object", "properties": { "type": { "anyOf": [tags], "default": { "type": "array" } } } });
        let bare = schema(json!({ "type": ["array", "null"] }));
        assert_eq!(
            portable(&bare),
            schema(json!({ "type": ["array", "null"], "items": {} }))
        );
    }
}
