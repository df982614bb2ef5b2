// @ts-nocheck: tests are untyped
import assert from "node:assert/strict";
import { parsePresence } from "../../lib/presence/parse.ts";
import { encodeContent } from "../support/files.ts";
import { withPrerequisites } from "../support/prerequisites.ts";
import { spawnProcess } from "../support/process.ts";

const EXPECTED = { version: 1, liveness: "2026-03-18T21:47:12Z", current_focus: "" };

/** Each program prints one document per line, with the Unix time 1773870432 as `liveness`. */
const WRITERS = {
  python3: [
    "-c",
    `import dataclasses, email.utils, json
from datetime import datetime, timezone
@dataclasses.dataclass
class Presence:
    liveness: object
    version: int = 1
    current_focus: str = None
    mood: str = None
    concerns: list = None
t = datetime.fromtimestamp(1773870432, timezone.utc)
for time in [t, t.astimezone(), t.isoformat() + "Z", t.timestamp(), email.utils.format_datetime(t), t.strftime("%F %T %Z")]:
    print(json.dumps(dataclasses.asdict(Presence(time)), default=str))`,
  ],
  jq: [
    "-nc",
    "--arg",
    "v",
    "1",
    "1773870432 | (., todate, tostring) | {version: $v, liveness: ., current_focus: null}",
  ],
  node: [
    "-e",
    `const t = new Date(1773870432000);
    for (const liveness of [t, +t, String(t), t.toUTCString()]) console.log(JSON.stringify({ version: 1, liveness, currentFocus: "" }))`,
  ],
  ruby: [
    "-rjson",
    "-rtime",
    "-e",
    `t = Time.at(1773870432)
    [t, t.getutc, t.inspect, t.iso8601, t.rfc2822, t.getutc.rfc2822, t.httpdate, t.to_f].each { |time|
      puts({ version: 1, liveness: time, current_focus: nil }.to_json) }`,
  ],
  sh: [
    "-c",
    `for format in -u -R -Iseconds -Ins --rfc-3339=ns +%s +%s.%N +%s%3N; do
      echo '{"version":1,"current_focus":"","liveness":"'"$(date -d @1773870432 $format)"'"}'; done`,
  ],
};

for (const [program, args] of Object.entries(WRITERS)) {
  withPrerequisites("linux", program)(
    `parsePresence accepts the default output of ${program}`,
    async () => {
      for (const TZ of ["America/Chicago", "Asia/Kathmandu", "UTC"]) {
        const { code, stdout, stderr } = await spawnProcess([program, ...args], { env: { TZ, LC_ALL: "C" } })
          .exited;
        assert.equal(code, 0, stderr);
        for (const line of stdout.trim().split("\n")) {
          const { presence, problems } = parsePresence(encodeContent(line), Date.now());
          assert.deepEqual(presence, EXPECTED, line);
          assert.deepEqual(problems, [], line);
        }
      }
    },
  );
}
