//! MCP tools as the model meets them: each with its schema, or behind a search once there are too many to pay for.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Context, Declared, Definition, Parsed, Tool, arguments};
use crate::base::text;
use crate::conversation::transcript::{Audience, Kind, Outcome, ToolSpec};
use crate::mcp::Offer;
use crate::permissions::{Approval, Effect};

const MAX_LISTED: usize = 40;
const MAX_FOUND: usize = 6;
const MAX_NAMES: usize = 300;
const FIND: &str = "mcp_search";
const CALL: &str = "mcp_call";

pub fn specs(offers: &[Offer]) -> Vec<ToolSpec> {
    if offers.len() <= MAX_LISTED {
        return offers.iter().map(Offer::spec).collect();
    }
    let mut servers: Vec<_> = offers
        .iter()
        .map(|offer| offer.server.spec.name.as_str())
        .collect();
    servers.dedup();
    let about = format!(
        "Finds the tools of these MCP servers, with their schemas: {}. Run one with {CALL}.",
        servers.join(", ")
    );
    let properties = json!({ "name": { "type": "string" }, "arguments": { "type": "string", "description": "A JSON object" } });
    let schema = json!({ "type": "object", "properties": properties, "required": ["name"] });
    let call = ToolSpec {
        name: CALL.into(),
        description: format!("Runs a tool that {FIND} found."),
        schema,
        audience: Audience::Every,
    };
    vec![Definition::of::<Find>(FIND, &about).spec, call]
}

/// `None` if `name` is no MCP tool. A call through [`CALL`] takes its tool's own name, so rules and hooks see that.
pub fn parse(offers: &[Offer], name: &str, mut input: Value) -> Option<Result<Parsed, String>> {
    if name == FIND {
        return Some(Definition::of::<Find>(FIND, "").parse(input));
    }
    let offer = if name == CALL {
        let Some(offer) = offers.iter().find(|offer| input["name"] == offer.name) else {
            return Some(Err(format!(
                "There is no MCP tool named {}. Find its name with {FIND}.",
                input["name"]
            )));
        };
        input = input["arguments"].take();
        offer
    } else {
        offers.iter().find(|offer| offer.name == name)?
    };
    arguments::coerce(&mut input, &offer.spec().schema);
    let arguments = match &input {
        Value::Object(arguments) => arguments.clone(),
        Value::Null => Default::default(),
        _ => return Some(Err("The arguments must be a JSON object.".into())),
    };
    Some(Ok(Parsed {
        name: offer.name.clone(),
        input,
        tool: Box::new(Call {
            offer: offer.clone(),
            arguments,
        }),
    }))
}

struct Call {
    offer: Offer,
    arguments: serde_json::Map<String, Value>,
}

impl Call {
    fn title(&self) -> String {
        format!("{}: {}", self.offer.server.spec.name, self.offer.tool.name)
    }
}

#[async_trait]
impl Tool for Call {
    fn declare(&self, _: &Context) -> Result<Declared, String> {
        let detail = text::fenced(&text::visible(&format!("{:#}", json!(self.arguments))));
        Ok(Declared::new(
            Kind::Other,
            self.title(),
            vec![Effect::Mcp {
                read_only: self.offer.read_only(),
            }],
        )
        .with_detail(detail))
    }

    async fn run(&self, cx: &Context<'_>, approval: &Approval) -> Result<Outcome, String> {
        let called = self
            .offer
            .call(self.arguments.clone(), cx.key, &*cx.journal.host, cx.cancel)
            .await;
        let mut outcome = called.unwrap_or_else(Outcome::failure);
        outcome
            .effects
            .lasting
            .extend((!approval.changes_nothing()).then(|| self.title()));
        Ok(outcome)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Find {
    /// A few words, or a server's name
    query: String,
}

#[async_trait]
impl Tool for Find {
    fn declare(&self, _: &Context) -> Result<Declared, String> {
        Ok(Declared::new(
            Kind::Search,
            format!("Look for MCP tools: {}", self.query),
            vec![Effect::Session],
        ))
    }

    async fn run(&self, cx: &Context<'_>, _: &Approval) -> Result<Outcome, String> {
        let query = self.query.to_lowercase();
        let score = |offer: &Offer| {
            let (name, about) = (
                offer.name.to_lowercase(),
                offer
                    .tool
                    .description
                    .as_deref()
                    .unwrap_or("")
                    .to_lowercase(),
            );
            query
                .split_whitespace()
                .map(|word| {
                    3 * usize::from(name.contains(word)) + usize::from(about.contains(word))
                })
                .sum::<usize>()
        };
        let mut ranked: Vec<_> = cx
            .kit
            .offers
            .iter()
            .map(|offer| (score(offer), offer))
            .collect();
        ranked.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        let (best, rest) = ranked.split_at(
            ranked
                .iter()
                .take(MAX_FOUND)
                .filter(|(score, _)| *score > 0)
                .count(),
        );
        let described = best
            .iter()
            .map(|(_, offer)| offer.spec())
            .map(|spec| format!("{}\n{}\n{}\n\n", spec.name, spec.description, spec.schema));
        let others: Vec<_> = rest
            .iter()
            .take(MAX_NAMES)
            .map(|(_, offer)| offer.name.as_str())
            .collect();
        Ok(Outcome::success(format!(
            "{}Other tools: {}",
            described.collect::<String>(),
            others.join(", ")
        )))
    }
}
