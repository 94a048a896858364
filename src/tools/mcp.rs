//! MCP tools as the model meets them: each with its schema, or behind a search once there are too many to pay for.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Context, Declared, Definition, Parsed, Tool, arguments};
use crate::base::text;
use crate::conversation::transcript::{Audience, Kind, Outcome, ToolSpec};
use crate::mcp::McpTool;
use crate::permissions::{Approval, Effect};

const MAX_LISTED: usize = 40;
const MAX_FOUND: usize = 6;
const MAX_NAMES: usize = 300;
const FIND: &str = "mcp_search";
const CALL: &str = "mcp_call";

pub fn specs(mcp_tools: &[McpTool]) -> Vec<ToolSpec> {
    if mcp_tools.len() <= MAX_LISTED {
        return mcp_tools.iter().map(McpTool::spec).collect();
    }
    let mut servers: Vec<_> = mcp_tools
        .iter()
        .map(|mcp_tool| mcp_tool.server.spec.name.as_str())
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
pub fn parse(
    mcp_tools: &[McpTool],
    name: &str,
    mut input: Value,
) -> Option<Result<Parsed, String>> {
    if name == FIND {
        return Some(Definition::of::<Find>(FIND, "").parse(input));
    }
    let mcp_tool = if name == CALL {
        let Some(mcp_tool) = mcp_tools
            .iter()
            .find(|mcp_tool| input["name"] == mcp_tool.name)
        else {
            return Some(Err(format!(
                "There is no MCP tool named {}. Find its name with {FIND}.",
                input["name"]
            )));
        };
        input = input["arguments"].take();
        mcp_tool
    } else {
        mcp_tools.iter().find(|mcp_tool| mcp_tool.name == name)?
    };
    arguments::coerce(&mut input, &mcp_tool.spec().schema);
    let arguments = match &input {
        Value::Object(arguments) => arguments.clone(),
        Value::Null => Default::default(),
        _ => return Some(Err("The arguments must be a JSON object.".into())),
    };
    Some(Ok(Parsed {
        name: mcp_tool.name.clone(),
        input,
        tool: Box::new(Call {
            mcp_tool: mcp_tool.clone(),
            arguments,
        }),
    }))
}

struct Call {
    mcp_tool: McpTool,
    arguments: serde_json::Map<String, Value>,
}

impl Call {
    fn title(&self) -> String {
        format!(
            "{}: {}",
            self.mcp_tool.server.spec.name, self.mcp_tool.tool.name
        )
    }
}

#[async_trait]
impl Tool for Call {
    fn declare(&self, _: &Context) -> Result<Declared, String> {
        let detail = text::code_block(&text::reveal_hidden(&format!(
            "{:#}",
            json!(self.arguments)
        )));
        Ok(Declared::new(
            Kind::Other,
            self.title(),
            vec![Effect::Mcp {
                read_only: self.mcp_tool.read_only(),
            }],
        )
        .with_detail(detail))
    }

    async fn run(&self, cx: &Context<'_>, approval: &Approval) -> Result<Outcome, String> {
        let called = self
            .mcp_tool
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
        let score = |mcp_tool: &McpTool| {
            let (name, about) = (
                mcp_tool.name.to_lowercase(),
                mcp_tool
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
            .turn
            .mcp_tools
            .iter()
            .map(|mcp_tool| (score(mcp_tool), mcp_tool))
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
            .map(|(_, mcp_tool)| mcp_tool.spec())
            .map(|spec| format!("{}\n{}\n{}\n\n", spec.name, spec.description, spec.schema));
        let others: Vec<_> = rest
            .iter()
            .take(MAX_NAMES)
            .map(|(_, mcp_tool)| mcp_tool.name.as_str())
            .collect();
        Ok(Outcome::success(format!(
            "{}Other tools: {}",
            described.collect::<String>(),
            others.join(", ")
        )))
    }
}
