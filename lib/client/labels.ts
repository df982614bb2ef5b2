// The text that the page and `status` display for each state.
import { getUnknownKeyWarnings, isFatalProblem } from "../presence/problem.ts";
import type { Presence, Snapshot, Status } from "../presence/types.ts";
import type { View } from "./client.ts";
import { hasVisibleText, sanitizeText } from "./format.ts";

export type Theme = "home" | "away" | "unknown" | "disconnected";

/** The state of the browser's token. `status` has none of this. */
export interface Access {
  isAccepted?: boolean;
  isRejected?: boolean;
  /** True in the guest view of a browser that has a stored token. */
  isPreview?: boolean;
  pageUrl?: string;
}

type Explanation = [headline: string, hint: string];

const UNKNOWN_HINT = "This page cannot tell whether Timmy is home right now.";

/** One for each cause of a presence that is absent or stale. */
const EXPLANATIONS = {
  lost: ["The service is out of reach", `${UNKNOWN_HINT} It keeps trying.`],
  unsharedPreview: ["Guests see nothing", "To show them a part, start the service with --share."],
  sourceLost: ["No contact with Timmy’s machine", UNKNOWN_HINT],
  missing: [
    "No presence file",
    "To write one, run this on Timmy’s machine, in the directory where the service was started:",
  ],
  otherVersion: ["This file has another version", "It is shown as it is, with no guess at what it means."],
  invalid: ["The presence file cannot be used", "Until it is fixed, nobody can tell whether Timmy is home."],
  guestAway: ["The workshop is empty", "This page will light up when Timmy is back."],
  guestUnknown: ["No news of Timmy", UNKNOWN_HINT],
} satisfies Record<string, Explanation>;

export function isHome(status?: Status): boolean {
  return status === "active" || status === "idle";
}

export function getTheme({ snapshot, connection }: View): Theme {
  if (!snapshot || connection === "lost" || snapshot.problems[0]?.code === "source_lost") {
    return "disconnected";
  }
  return snapshot.status === "away" || snapshot.status === "unknown" ? snapshot.status : "home";
}

function getLinkHint({ pageUrl = "" }: Access): string {
  const argument = /^[\w:./%-]+$/.test(pageUrl) ? pageUrl : `'${pageUrl.replaceAll("'", "%27")}'`;
  const command = `timmy-presence link --url ${argument}`;
  return `Its owner gets the right link by running “${command}” as the service’s user, ` +
    "with the service’s TIMMY_PRESENCE_TOKEN if it has one.";
}

function getStatusLabel({ snapshot, connection }: View, { isPreview }: Access): string {
  if (connection === "lost") return "Out of reach";
  if (connection === "denied") return isPreview ? "Private" : "Access denied";
  return isHome(snapshot?.status) ? "Home" : snapshot?.status === "away" ? "Not home" : "Status unknown";
}

function getExplanation({ snapshot, connection }: View, access: Access): Explanation {
  if (connection === "denied") {
    const headline = access.isRejected ? "The token is wrong, or was changed" : "This workshop is private";
    return access.isPreview ? EXPLANATIONS.unsharedPreview : [headline, getLinkHint(access)];
  }
  if (connection === "lost" || !snapshot) return EXPLANATIONS.lost;
  const [problem] = snapshot.problems;
  if (problem?.code === "source_lost") return EXPLANATIONS.sourceLost;
  if (snapshot.withheld) return EXPLANATIONS[snapshot.status === "away" ? "guestAway" : "guestUnknown"];
  if (problem?.code !== "missing") return EXPLANATIONS[snapshot.raw ? "otherVersion" : "invalid"];
  const sentence = `${problem.message.charAt(0).toUpperCase()}${problem.message.slice(1)}.`;
  return problem.command ? EXPLANATIONS.missing : [EXPLANATIONS.missing[0], sentence];
}

function getProblemsTitle({ presence, problems }: Snapshot): string {
  if (!presence || problems[0]?.code === "source_lost") return "What is wrong";
  if (problems.some(isFatalProblem)) return "The newest write cannot be used, so this is an older one";
  if (problems.some(({ code }) => code !== "invalid")) return "A clock may be wrong";
  return "This is the newest write, less any part that cannot be used";
}

/** Returns the messages for the page's list of problems and warnings, which only a connected owner gets. */
export function getProblemMessages({ snapshot, connection }: View): string[] {
  if (!snapshot || snapshot.withheld || connection === "lost") return [];
  const messages = snapshot.problems.filter(({ code }) => code !== "missing").map(({ message }) => message);
  return [...messages, ...getUnknownKeyWarnings(snapshot.presence ?? {})];
}

function formatMood({ mood }: Presence, isPast: boolean): string {
  if (!mood) return "";
  const phrase = mood === "exploring" || mood === "idle" ? `in an ${mood} mood` : `feeling ${mood}`;
  return isPast ? `was ${phrase}` : phrase;
}

/** A blank or withheld focus gets a generic headline with no caption, so that it does not read as Timmy's text. */
function getFocusLabels({ current_focus }: Presence, isWithheld: boolean, isPast: boolean) {
  const focus = isWithheld ? "" : sanitizeText(current_focus);
  if (hasVisibleText(focus)) return { caption: isPast ? "Last focus" : "", headline: focus };
  const activity = current_focus.trim() ? "Working" : "Idle";
  return { caption: "", headline: isPast ? `Timmy was ${activity.toLowerCase()}` : activity };
}

/** The page displays each label in the element whose `data-label` is its key, and hides an empty one. */
export function getLabels(view: View, access: Access = {}) {
  const { status, presence, problems, withheld, away_at } = view.snapshot ?? {};
  const isDisconnected = getTheme(view) === "disconnected";
  const isPast = !isHome(status);
  const hasSignedOff = Boolean(presence?.left_at) && presence?.left_at === away_at;
  const [headline, hint] = getExplanation(view, access);
  return {
    status: getStatusLabel(view, access),
    mood: presence ? formatMood(presence, isPast) : "",
    caption: "",
    headline,
    ...presence && getFocusLabels(presence, Boolean(withheld?.includes("focus")), isPast),
    hint: presence ? "" : hint,
    command: !isDisconnected && problems?.[0]?.command || "",
    liveness: hasSignedOff ? "Signed off" : isPast ? "Last seen" : "Updated",
    notice: isDisconnected && presence ? `${headline}. ${hint}` : "",
    guestNotice: withheld?.length ? "Guest view: the rest of what Timmy has in mind is private." : "",
    tokenNotice: withheld && access.isRejected
      ? `This browser’s token no longer works, so you see this workshop as a guest. ${getLinkHint(access)}`
      : "",
    problemsTitle: view.snapshot ? getProblemsTitle(view.snapshot) : "",
    threadsTitle: isPast ? "Last threads" : "Threads",
    concernsTitle: isPast ? "Last concerns" : "Concerns",
    eventsTitle: isPast ? "Last events" : "Recent events",
  };
}
