// One run, live: its conversation, calls and artifacts, beside its timeline.

import { events, get, post, route } from "../api.js";
import { pause, poll, whenChanged } from "../polling.js";
import { add, fill, h } from "../ui/dom.js";
import { moment, number, zone } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { badge, card, facts, loading, longText, note, runLink, errorBox } from "../ui/components.js";
import { storedUndo } from "../ui/undo.js";
import { artifactList } from "./artifacts.js";
import { callList } from "./calls.js";
import { composer } from "./composer.js";
import { possibleActions, runActions } from "./run_actions.js";
import { stepTree, waitsText } from "./steps.js";
import { addressLeft } from "../ui/search.js";
import { record, phases } from "./timeline.js";

const EARLIER_TURNS = 10;
const MAX_RECORDS = 200; // the newest are kept
const MAX_UNDOS = 50;

const asked = (who, text) => text && h("div.turn.asked", h("p.speaker", who), longText(text, "p.bubble"));
const answered = (who, text) => text && h("div.turn", h("p.speaker", who), longText(text, "p.bubble"));

async function earlierTurns(run, signal) {
  const [{ history, owner, may_continue }, agents] = await Promise.all([
    get(route("threads", run.thread), { signal }),
    get("/v1/agents", { signal }),
  ]);
  const place = history.findIndex((turn) => turn.run === run.id);
  const turns = history.slice(Math.max(0, place - EARLIER_TURNS), Math.max(0, place));
  const shown = turns.map((turn) => [
    asked(owner, turn.input),
    answered([run.agent, " · ", runLink(turn.run)], turn.answer),
  ]);
  const mayReply = may_continue && agents.some((one) => one.name === run.agent && one.reads_input);
  return { shown, agents, mayReply, later: place < 0 ? null : history[place + 1]?.run };
}

const about = (run) =>
  facts([
    ["Run", h("code", run.id)],
    ["Agent", run.agent],
    ["Started by", run.trigger ?? run.caller],
    ["Part of", run.parent && runLink(run.parent)],
    ["Started", moment(run.created_at)],
    ["Dry run", run.dry_run && "No change is sent"],
    ["Now", run.waits_for && waitsText(run.waits_for, run.waits_for === "time" && run.wake_at)],
    ["Output", run.output != null && longText(JSON.stringify(run.output), "code", 400)],
    ["Ended", run.ended_at && moment(run.ended_at)],
    [
      "Given",
      run.briefs.length > 0 &&
        h(
          "ul",
          run.briefs.map((one) => h("li", `${one.kind}: ${one.name}`)),
        ),
    ],
  ]);

const ending = (run) => [
  run.ended_at && answered(run.agent, run.answer),
  run.unsupported.length > 0 && note("warn", `No result bears out: ${run.unsupported.join(", ")}`),
  run.error && note("bad", run.error),
  run.pruned_at && note("info", "Its results have been dropped by retention."),
];

const undoCard = (undos) =>
  undos.length > 0 &&
  card(
    "Undos",
    h(
      "ul.undos",
      undos.slice(0, MAX_UNDOS).map((one) => storedUndo(one)),
    ),
    undos.length > MAX_UNDOS && h("p.muted", `These are the newest ${MAX_UNDOS} of ${number(undos.length)}.`),
  );

export function run({ root, id, you, signal, reload }) {
  const [errors, onError] = errorBox();
  const [earlier, request, answer, reply, details, steps, undos] = Array.from({ length: 7 }, () => h("div.slot.stack"));
  const [state, draft, times, log] = [h("span", { role: "status" }), h("p.bubble.draft"), h("div"), h("ol.events")];
  const [calls, artifacts] = [callList(you.role === "viewer" ? null : act), artifactList(id, signal)];
  const tools = h("div.tools");
  const talk = h(
    "section.card.talk",
    { "aria-label": "Conversation" },
    earlier,
    request,
    calls.element,
    artifacts.element,
    draft,
    answer,
    reply,
  );
  const body = h("div", loading());
  const title = h(
    "div.title",
    h("a.back", { href: addressLeft("runs"), "aria-label": "All runs" }, icon("back")),
    h("h1", "Run"),
    state,
  );
  fill(root, h("header.heading", title, tools), body, errors);

  let [after, shownUpTo, thread, drawn, ended] = [0, "", null, false, false];
  let [owesUndos, requests, newestDrawn] = [false, 0, 0];
  const showState = whenChanged((now) => fill(state, badge(now)));
  const showRequest = whenChanged(([who, text]) => fill(request, asked(who, text)));
  const showSteps = whenChanged((tree) => fill(steps, tree.length > 0 && card("Steps", stepTree(tree))));
  const showUndos = whenChanged((now) => fill(undos, undoCard(now)));
  const showTools = whenChanged((verbs) => fill(tools, runActions(verbs, act)));
  const showRest = whenChanged((now) => (fill(answer, ending(now)), fill(details, about(now))));

  // The stream of events ends with the run, so a retry needs a new page.
  async function act(verb, body) {
    await post(route("runs", id, verb), body);
    await (verb === "retry" ? reload() : refresh());
  }

  async function refresh() {
    const turn = ++requests;
    const [now, timeline, tree] = await Promise.all([
      get(route("runs", id), { signal }),
      get(route("runs", id, "timeline"), { signal }),
      get(route("runs", id, "steps"), { signal }),
    ]);
    if (drawn && turn < newestDrawn) return now; // a later reply has overtaken this one
    newestDrawn = turn;
    if (!drawn) {
      thread = now.thread && (await earlierTurns(now, signal).catch(() => null)); // it may have been deleted
      fill(earlier, thread?.shown);
      const beside = h("div.stack", undos, card(`Timeline (${zone()})`, times, log), card("About", details));
      fill(body, h("div.run", h("div.stack", steps, talk), beside));
      drawn = true;
      artifacts.refresh();
    }
    showState(now.state);
    showRequest([now.caller, now.input]);
    showSteps(tree);
    calls.show(now);
    showUndos(now.undos);
    showRest({ ...now, calls: null, undos: null });
    fill(times, phases(timeline));
    ended = Boolean(now.ended_at);
    shownUpTo = now.ended_at ?? timeline.at(-1)?.start ?? "";
    owesUndos = now.undos.some((one) => one.due_at || ["pending", "running"].includes(one.state));
    if (you.role !== "viewer") showTools(possibleActions(now));
    if (ended) fill(draft);
    if (ended && thread && !reply.firstChild) {
      if (thread.later) fill(reply, h("p.muted", "The conversation goes on in ", runLink(thread.later)));
      else if (thread.mayReply) fill(reply, composer({ agents: thread.agents, after: now }));
    }
    return now;
  }

  // A long run is slow to read, so it is read less often.
  async function gently(restFactor) {
    const started = performance.now();
    await refresh();
    await pause((restFactor * (performance.now() - started)) / 1000, signal);
  }

  async function follow(until) {
    fill(draft); // a new stream resends the whole draft
    for await (const some of events(route("runs", id, "events"), after, until)) {
      for (const event of some) {
        if (event.type === "answer.delta") add(draft, event.data.text);
        else if (event.type === "answer.reset") fill(draft);
      }
      const records = some.filter((event) => event.seq);
      if (!records.length && !some.some((event) => event.type === "call.progress")) continue;
      after = records.at(-1)?.seq ?? after;
      add(log, records.slice(-MAX_RECORDS).map(record));
      while (log.children.length > MAX_RECORDS) log.firstChild.remove();
      if (records.some((event) => event.type === "artifact.added")) artifacts.refresh();
      if (!records.length || records.at(-1).time >= shownUpTo) await gently(3);
    }
  }

  // A wait grows without events, and so do a child's progress and the undos of a run that has ended.
  poll(3, signal, async () => {
    if (drawn && (!ended || owesUndos)) await gently(10);
  });

  poll(
    1,
    signal,
    async () => {
      // A browser has only six connections to a host, so a hidden tab closes its stream.
      const hidden = new AbortController();
      document.addEventListener("visibilitychange", () => hidden.abort(), {
        signal: AbortSignal.any([signal, hidden.signal]),
      });
      try {
        const { ended_at } = await refresh();
        onError(null);
        if (document.hidden) return true;
        await follow(AbortSignal.any([signal, hidden.signal]));
        return !ended_at;
      } catch (error) {
        if (!hidden.signal.aborted) throw error;
      } finally {
        hidden.abort();
      }
    },
    (error) => {
      if (error && !drawn) fill(body);
      onError(drawn && !error?.status ? null : error); // the shell's banner reports a lost connection
    },
  );
}
