//! `cascade-acp doctor`: checks each link in turn, and says what to do about one that fails.

mod checks;
mod live;

use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use super::args::DoctorOptions;
use super::terminal::{BAD, GOOD, WARNING};
use super::{Failure, logging, print, safe, tell};
use crate::cascade;
use crate::cascade::account::{Account, report};

const LOG_LINES: usize = 200;

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Mark {
    Ok,
    Warn,
    Fail,
}

/// What a check found. One that is not `Ok` includes the next step.
struct Finding(Mark, String);

impl From<cascade::Error> for Finding {
    fn from(error: cascade::Error) -> Self {
        Self(Mark::Fail, report::advice(&error))
    }
}

#[derive(Serialize)]
struct Row {
    check: &'static str,
    mark: Mark,
    milliseconds: u128,
    detail: String,
}

struct Sheet {
    rows: Vec<Row>,
    quiet: bool,
}

impl Row {
    fn text(&self) -> String {
        format!(
            "{:<12}{:>6} ms  {}",
            self.check, self.milliseconds, self.detail
        )
    }
}

impl Sheet {
    /// Runs a check and shows its row at once. Returns whether the checks that need it can go on.
    async fn check(
        &mut self,
        check: &'static str,
        finding: impl Future<Output = Finding>,
    ) -> Result<bool, Failure> {
        let started = Instant::now();
        let Finding(mark, detail) = finding.await;
        let row = Row {
            check,
            mark,
            milliseconds: started.elapsed().as_millis(),
            detail: safe(&detail),
        };
        let style = match mark {
            Mark::Ok => GOOD,
            Mark::Warn => WARNING,
            Mark::Fail => BAD,
        };
        if !self.quiet {
            writeln!(
                anstream::stdout(),
                "{style}{mark:<5}{style:#}{}",
                row.text()
            )?;
        }
        self.rows.push(row);
        Ok(mark != Mark::Fail)
    }
}

pub async fn run(account: &Arc<Account>, options: DoctorOptions) -> Result<(), Failure> {
    let mut sheet = Sheet {
        rows: Vec::new(),
        quiet: options.format.json,
    };
    let state = account.reload();
    sheet
        .check("editor", async { checks::editor(&account.dirs) })
        .await?;
    sheet
        .check("settings", async {
            checks::settings(&account.dirs, &state.config)
        })
        .await?;
    sheet
        .check("credentials", async { checks::credentials(&state) })
        .await?;
    let mut ready = None;
    if let Ok(client) = &state.client
        && sheet.check("network", checks::network(client)).await?
        && sheet.check("user JWT", checks::jwt(client)).await?
    {
        let has_models = sheet
            .check("models", checks::roster(client, &state.config))
            .await?;
        sheet.check("team policy", checks::team(client)).await?;
        ready = Some(client).filter(|_| has_models);
    }
    let project = checks::project(account)?;
    sheet
        .check("project", async { checks::project_files(&project) })
        .await?;
    sheet.check("shell", checks::shell(&project)).await?;
    sheet.check("sandbox", checks::sandbox()).await?;
    sheet
        .check("MCP servers", checks::servers(&project, ready.is_some()))
        .await?;
    if options.live {
        match ready {
            Some(_) => sheet.check("live round", live::round(account)).await?,
            None => {
                sheet
                    .check("live round", async {
                        Finding(
                            Mark::Warn,
                            "Not tried. Mend the failures above first.".into(),
                        )
                    })
                    .await?
            }
        };
    }
    if options.format.json {
        print(serde_json::json!(sheet.rows).to_string())?;
    }
    if options.report {
        tell(format!(
            "The report is in {}",
            write_report(account, &sheet.rows)?
        ));
    }
    if sheet.rows.iter().any(|row| row.mark == Mark::Fail) {
        Err(Failure::InstructionVersion(1))
    } else {
        Ok(())
    }
}

/// The rows, and the end of the log as far as the default filter would have written it.
fn write_report(account: &Account, rows: &[Row]) -> Result<String, Failure> {
    let log = std::fs::read(logging::file(&account.dirs)).unwrap_or_default();
    let log = String::from_utf8_lossy(&log);
    let is_default = |line: &&str| {
        ["INFO", "WARN", "ERROR"]
            .iter()
            .any(|level| line.contains(&format!("{level} {}", env!("CARGO_CRATE_NAME"))))
    };
    let lines: Vec<_> = log.lines().filter(is_default).collect();
    // These quote the user's files and what their servers printed.
    let shareable = |row: &Row| {
        if ["project", "MCP servers"].contains(&row.check) {
            row.check.to_owned()
        } else {
            row.text()
        }
    };
    let rows: Vec<_> = rows
        .iter()
        .map(|row| format!("{:<5}{}", row.mark, shareable(row)))
        .collect();
    let (version, os, arch) = (
        env!("CARGO_PKG_VERSION"),
        std::env::consts::OS,
        std::env::consts::ARCH,
    );
    let text = format!(
        "cascade-acp {version} on {os} {arch}\n\n{}\n\n{}\n",
        rows.join("\n"),
        lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
    );
    let path = account.dirs.logs().join("report.txt");
    crate::base::disk::write_private(
        &path,
        safe(&text)
            .replace(&*account.dirs.home.to_string_lossy(), "~")
            .as_bytes(),
    )?;
    Ok(path.display().to_string())
}
