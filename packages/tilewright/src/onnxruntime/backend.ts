/** A model behind the interface by which ONNX Runtime's API takes a back end. */
import { Refusal } from "@core/ir";
import type { Tensor } from "@core/runtime";
import { type Model, type OutputInfo, randomInput } from "@frontend/graph";
import type { InferenceSession, InferenceSessionHandler, SessionHandler } from "onnxruntime-common";
import { loadModel } from "../models.ts";
import { askingForUs, loadOptionsFor, provider, warnOf } from "./options.ts";
import { type Api, canStay, copyOf, inPlace, onHost, residentIn, typeOf } from "./tensors.ts";

const metadataOf = ({ name, dtype, shape = [] }: OutputInfo): InferenceSession.ValueMetadata => ({
  name,
  isTensor: true,
  type: typeOf(dtype, name),
  shape: shape.map((extent) => extent ?? ""),
});

/** Exporters so name the outputs that a decoder's next run takes back. */
const isCache = (output: string): boolean => output.startsWith("present");

class Session implements InferenceSessionHandler {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly #api: Api;
  readonly #model: Model;
  readonly #staying: readonly string[];

  constructor(api: Api, model: Model, preferred: InferenceSession.SessionOptions["preferredOutputLocation"]) {
    const [inputs, outputs] = [model.inputs.filter(({ name }) => name !== randomInput.name), model.outputInfo ?? []];
    const stays = ({ name, dtype }: OutputInfo): boolean => {
      const location = typeof preferred === "string" ? preferred : preferred?.[name];
      if (location === undefined || location === "cpu")
        return location === undefined && isCache(name) && canStay(dtype);
      if (location === "gpu-buffer" && canStay(dtype)) return true;
      throw new Refusal(`preferredOutputLocation cannot be ${location} for the output ${JSON.stringify(name)}`);
    };
    this.inputNames = inputs.map(({ name }) => name);
    this.outputNames = outputs.map(({ name }) => name);
    this.inputMetadata = inputs.map(metadataOf);
    this.outputMetadata = outputs.map(metadataOf);
    this.#api = api;
    this.#model = model;
    this.#staying = outputs.filter(stays).map(({ name }) => name);
  }

  async run(
    feeds: SessionHandler.FeedsType,
    fetches: SessionHandler.FetchesType,
    options: InferenceSession.RunOptions,
  ): Promise<SessionHandler.ReturnType> {
    if (options.terminate) warnOf("terminate");
    const [copies, resident]: Record<string, Tensor>[] = [{}, {}];
    for (const [name, feed] of Object.entries(feeds)) {
      const own = residentIn(feed);
      (own ? resident : copies)[name] = own ?? copyOf(feed, name);
    }
    const outputs = await this.#model.run({ ...copies, ...resident }, { onDevice: this.#staying });
    const results: SessionHandler.ReturnType = {};
    for (const [name, tensor] of Object.entries(outputs)) {
      const target = fetches[name];
      if (target === undefined) tensor.dispose();
      else if (target === null)
        results[name] = (this.#staying.includes(name) ? inPlace : onHost)(this.#api, tensor, name);
      else {
        const { type, dims, data } = onHost(this.#api, tensor, name);
        if (target.type !== type || `${target.dims}` !== `${dims}`)
          throw new Refusal(
            `the output ${JSON.stringify(name)} is ${type}[${dims}], not ${target.type}[${target.dims}]`,
          );
        (target.data as Float32Array).set(data as Float32Array);
        results[name] = target;
      }
    }
    return results;
  }

  async dispose(): Promise<void> {
    this.#model.dispose();
  }

  startProfiling(): void {
    warnOf("enableProfiling");
  }

  endProfiling(): void {}
}

/**
 * The API lets no back end take a name that another has, and onnxruntime-node may have come first. So ours has a name of its own, and
 * `create` asks for that.
 */
export function registerWith(api: Api): void {
  api.registerBackend(
    provider,
    {
      init: async (): Promise<void> => {},
      async createInferenceSessionHandler(
        file: string | Uint8Array,
        options: InferenceSession.SessionOptions = {},
      ): Promise<Session> {
        const model = await loadModel(file, loadOptionsFor(options));
        try {
          return new Session(api, model, options.preferredOutputLocation);
        } catch (error) {
          model.dispose();
          throw error;
        }
      },
    },
    0,
  );
  const { create } = api.InferenceSession;
  api.InferenceSession.create = (file: unknown, ...rest: readonly unknown[]) => {
    const options = rest.find((argument) => typeof argument === "object") ?? {};
    return Reflect.apply(create, api.InferenceSession, [
      file,
      ...rest.filter((argument) => typeof argument === "number"),
      askingForUs(options),
    ]);
  };
}
