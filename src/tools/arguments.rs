//! A tool's schema comes from its input type, and the same schema mends the slips that models make.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use serde_json::Value;

/// Other agents' names for an argument, without case or underscores.
const ALIASES: [(&str, &[&str]); 13] = [
    ("offset", &["startline", "line"]),
    (
        "path",
        &[
            "filepath",
            "filename",
            "file",
            "targetfile",
            "directory",
            "dir",
        ],
    ),
    ("old_string", &["oldstr", "oldtext", "old"]),
    ("new_string", &["newstr", "newtext", "new"]),
    ("content", &["contents", "filetext", "text", "step"]),
    ("command", &["cmd"]),
    ("cwd", &["workdir", "workingdirectory"]),
    ("background", &["runinbackground"]),
    ("patch", &["input"]),
    ("pattern", &["query", "regex", "globpattern"]),
    ("glob", &["include"]),
    ("ignore_case", &["caseinsensitive", "i"]),
    ("entries", &["plan", "todos"]),
];

pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    trim(&mut schema);
    schema
}

/// Drops what costs tokens in every round and tells a model nothing.
fn trim(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else {
        return;
    };
    fields.retain(|key, _| !["title", "format", "minimum", "default"].contains(&key.as_str()));
    if let Some(Value::Array(types)) = fields.get("type") {
        fields["type"] = types[0].clone();
    }
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(trim),
            ("items", items) => trim(items),
            _ => {}
        }
    }
}

/// Gives arguments that came under another agent's name their own.
pub fn rename(input: &mut Value, schema: &Value) {
    let (Some(given), Some(known)) = (input.as_object_mut(), schema["properties"].as_object())
    else {
        return;
    };
    // Models say "not given" with null, and also with an empty value of the wrong type.
    let is_text = |name: &str| {
        known
            .get(name)
            .is_some_and(|property| property["type"] == "string")
    };
    given.retain(|name, value| {
        !(value.is_null()
            || if is_text(name) {
                *value == false
            } else {
                known.contains_key(name) && *value == ""
            })
    });
    if let Some([_shell, option, script]) = given
        .get("command")
        .and_then(Value::as_array)
        .map(Vec::as_slice)
        && (option == "-c" || option == "-lc")
    {
        given["command"] = script.clone();
    }
    for stray in given
        .keys()
        .filter(|key| !known.contains_key(*key))
        .cloned()
        .collect::<Vec<_>>()
    {
        let meant = known
            .keys()
            .find(|name| !given.contains_key(*name) && is_other_name_for(&stray, name));
        given.extend(meant.cloned().zip(given.get(&stray).cloned()));
    }
}

pub fn is_other_name_for(given: &str, name: &str) -> bool {
    let bare = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let given = bare(given);
    given == bare(name)
        || ALIASES
            .iter()
            .any(|(ours, theirs)| *ours == name && theirs.contains(&given.as_str()))
}

/// Turns a number, switch, list or object that came as text into what `schema` wants.
pub fn coerce(value: &mut Value, schema: &Value) {
    let types = schema["type"]
        .as_array()
        .map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let wants = |name: &str| types.iter().any(|wanted| wanted == name);
    // Gemini is given every enum as strings.
    let is_constant = |text: &str| {
        schema["enum"]
            .as_array()
            .into_iter()
            .flatten()
            .chain(schema.get("const"))
            .any(|constant| !constant.is_string() && constant.to_string().eq(text))
    };
    if let Value::String(text) = value
        && (is_constant(text)
            || (!wants("string")
                && ["integer", "number", "boolean", "array", "object"]
                    .into_iter()
                    .any(wants)))
        && let Ok(parsed) = serde_json::from_str(&if wants("boolean") {
            text.to_lowercase()
        } else {
            text.clone()
        })
    {
        *value = parsed;
    }
    match value {
        Value::Number(number) if wants("integer") && number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|number| number.fract() == 0.0) {
                *value = (whole as i64).into();
            }
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| coerce(item, &schema["items"])),
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(name, field)| coerce(field, &schema["properties"][name])),
        _ => {}
    }
}
