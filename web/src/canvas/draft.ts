import { createContext, use } from "react";
import { api, ApiError, got, type Schemas } from "../api/client";
import { createStore } from "../design/store";
import { toast } from "../design/toast";

export type Draft = Schemas["Draft"];
export type Edit = NonNullable<Schemas["Editing"]["edits"]>[number];
export type Place = (string | number)[];
export type Written = Record<string, unknown>;
type Stored = Schemas["Stored"];

const UNDO_STEPS = 200;
/** Keys typed in one field with no longer pause than this are undone together. */
const BURST_MS = 1500;

export const placeOf = (path: string[]): Place => path.flatMap((name) => ["nodes", name]);
export const isMapping = (value: unknown): value is Written =>
  typeof value === "object" && value !== null && !Array.isArray(value);
export const listOf = (value: unknown) => (value == null ? [] : [value].flat());
export const valueAt = (data: unknown, place: Place) =>
  place.reduce((holder, key) => (holder && Object.hasOwn(holder, key) ? (holder as Written)[key] : undefined), data);

interface State {
  draft: Draft;
  /** Null until the file is first saved. */
  saved: Stored | null;
  /** The file as someone else has left it, while that clashes with unsaved changes. */
  theirs: Stored | null;
  past: Draft[];
  future: Draft[];
  /** Rises when the whole draft is replaced, so that fields drop what was typed in them. */
  epoch: number;
  busy: number;
}

const check = (file: string, text: string, edits: Edit[] = []) =>
  got(api.POST("/api/canvas/edit", { body: { file, text, edits } }));

export const readFile = (file: string) =>
  got(api.GET("/api/canvas/files/{file}", { params: { path: { file } } })).catch((error) => {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  });

/** A file being edited. Its text is the only truth, and all that is done to it is done in turn. */
function createEditing(file: string, saved: Stored | null, draft: Draft) {
  const store = createStore<State>({ draft, saved, theirs: null, past: [], future: [], epoch: 0, busy: 0 });
  const update = (changes: Partial<State>) => store.set({ ...store.get(), ...changes });
  const text = () => store.get().draft.text;
  let queue: Promise<unknown> = Promise.resolve();
  let waiting: { field: string; make: () => Promise<Draft> } | null = null;
  let typed = { field: "", at: 0 };

  function inTurn<T>(job: () => Promise<T> | T, weight = 1) {
    waiting = null;
    update({ busy: store.get().busy + weight });
    const done = queue.then(job).finally(() => update({ busy: store.get().busy - weight }));
    queue = done.catch(() => {});
    return done;
  }

  function adopt(next: Draft, field = "") {
    const { draft, past } = store.get();
    if (next.text === draft.text) return update({ draft: next });
    const burst = field && field === typed.field && Date.now() - typed.at < BURST_MS;
    typed = { field, at: Date.now() };
    update({ draft: next, past: burst ? past : [...past, draft].slice(-UNDO_STEPS), future: [] });
  }

  function replace(next: Draft) {
    adopt(next);
    update({ epoch: store.get().epoch + 1 });
  }

  /** A change that still waits for its turn gives way to a later one of the same field. */
  function change(make: () => Promise<Draft>, field = "") {
    if (field && waiting?.field === field) return void (waiting.make = make);
    const job = { field, make };
    const done = inTurn(async () => {
      if (waiting === job) waiting = null;
      adopt(await job.make(), field);
      return store.get().draft;
    });
    waiting = job;
    return done.catch((error: Error) => void toast(error.message, "bad"));
  }

  function travel(from: "past" | "future", to: "past" | "future") {
    const state = store.get();
    const draft = state[from].at(-1);
    typed = { field: "", at: 0 };
    if (draft)
      update({ draft, [from]: state[from].slice(0, -1), [to]: [...state[to], state.draft], epoch: state.epoch + 1 });
  }

  async function load(theirs: Stored) {
    replace(await check(file, theirs.text));
    update({ saved: theirs, theirs: null });
  }

  async function look() {
    const [theirs, { saved }] = [await readFile(file), store.get()];
    if (!theirs) return update({ saved: null, theirs });
    if (theirs.revision === saved?.revision) return update({ theirs: null });
    if (text() !== saved?.text && text() !== theirs.text) return update({ theirs });
    await load(theirs);
    toast("The file was changed elsewhere. This is its new content.", "accent");
  }

  async function save(over: Stored | null) {
    try {
      const body = { text: text(), revision: over?.revision ?? null };
      update({
        saved: await got(api.PUT("/api/canvas/files/{file}", { params: { path: { file } }, body })),
        theirs: null,
      });
    } catch (error) {
      if (error instanceof ApiError && error.status === 409) await look();
      throw error;
    }
  }

  return {
    file,
    use: store.use,
    isDirty: () => store.get().busy > 0 || text() !== (store.get().saved?.text ?? draft.text),
    /** Gives the new draft, or nothing if the edits were refused. */
    edit: (...edits: Edit[]) => change(() => check(file, text(), edits)),
    /** Undefined takes the value out. */
    put: (place: Place, value: unknown) =>
      void change(
        () => check(file, text(), [value === undefined ? { op: "remove", place } : { op: "put", place, value }]),
        JSON.stringify(place),
      ),
    retype: (typed: string) => void change(() => check(file, typed), "text"),
    /** The file and its text, once every edit so far has been made. */
    settled: () => inTurn(() => ({ file, text: text() }), 0),
    replace: (next: Draft) => inTurn(() => replace(next)),
    undo: () => inTurn(() => travel("past", "future")),
    redo: () => inTurn(() => travel("future", "past")),
    look: () => inTurn(look, 0),
    load: (theirs: Stored) => inTurn(() => load(theirs)),
    save: (over?: Stored) => inTurn(() => save(over ?? store.get().saved)),
  };
}

export type Editing = ReturnType<typeof createEditing>;

/** Drafts outlive their page, so that a look at a run loses nothing. */
const open = new Map<string, Editing>();

addEventListener("beforeunload", (event) => [...open.values()].some((one) => one.isDirty()) && event.preventDefault());

export const unsavedFiles = () => [...open.values()].filter((one) => one.isDirty()).map((one) => one.file);

export async function openFile(file: string) {
  if (!open.get(file)?.isDirty()) {
    const saved = await readFile(file);
    const name = file.replace(/^.*\/|\.\w+$/g, "");
    const draft = await (saved
      ? check(file, saved.text)
      : check(file, "name: new\n", [{ op: "put", place: ["name"], value: name }]));
    open.set(file, createEditing(file, saved, draft));
  }
  return open.get(file)!;
}

export const Opened = createContext<{ editing: Editing; library: Schemas["Library"] } | null>(null);
export const useOpened = () => use(Opened)!;
