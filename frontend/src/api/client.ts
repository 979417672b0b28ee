/** Sends authenticated requests to the server. */

export type Query = Record<string, string | number | boolean | undefined>;

export interface RequestOptions {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  query?: Query;
  /** A `Blob` is sent as it is, and anything else as JSON. */
  body?: object;
}

export class ApiError extends Error {
  /** The request's parameters that the message refers to. */
  parameters: string[] = [];
}

/** Moves the token from the address to this origin's storage, where all tabs find it. */
export function storeToken(): void {
  const token = new URLSearchParams(location.search).get("token");
  if (token) {
    localStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname + location.hash);
  }
}

export function encodeQuery(query: Query): string {
  const defined = Object.entries(query).filter(([, value]) => value !== undefined);
  const text = new URLSearchParams(defined.map(([name, value]) => [name, `${value}`])).toString();
  return text && `?${text}`;
}

export async function sendRequest(path: string, options: RequestOptions = {}): Promise<Response> {
  const { method, query = {}, body } = options;
  const response = await fetch(`/api/${path}${encodeQuery(query)}`, {
    method,
    headers: {
      Authorization: `Bearer ${localStorage.getItem("token")}`,
      "Content-Type": body instanceof Blob ? "application/octet-stream" : "application/json",
    },
    body: body instanceof Blob ? body : JSON.stringify(body),
  }).catch(() => {
    throw new ApiError("The server does not answer. Start audiofew serve again.");
  });
  if (response.ok) return response;
  const details = await response.json().catch(() => ({}));
  const error = new ApiError(details.message ?? `The server failed (HTTP ${response.status}).`);
  error.parameters = details.parameters ?? [];
  throw error;
}

export async function fetchJson<Value>(path: string, options?: RequestOptions): Promise<Value> {
  return (await sendRequest(path, options)).json();
}

export async function downloadFile(path: string, query: Query = {}): Promise<void> {
  const response = await sendRequest(path, { query });
  const link = document.createElement("a");
  link.download = response.headers.get("Content-Disposition")?.split('"')[1] ?? "";
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function getMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
