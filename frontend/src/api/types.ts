/** The API's JSON, as audiofew/web/records.py and audiofew/web/routes define it. */

export interface Entry {
  id: string;
  site: string;
  name: string;
  start_time: string | null;
  is_upload: boolean;
}

export interface Listing {
  recordings: Entry[];
  problems: string[];
}

export interface Recording extends Omit<Entry, "is_upload"> {
  seconds: number;
  sample_rate: number;
}

export interface Bounds {
  start: number;
  end: number;
  low: number | null;
  high: number | null;
}

export interface Region extends Bounds {
  recording: string;
  label: string;
}

export interface Box extends Region {
  id: string;
  is_deleted: boolean;
}

export type Verdict = "accept" | "reject" | "unsure";
export type PageKind = "search" | "clusters" | "review" | "sample";
export type JobKind = PageKind | "detection";

export interface Card extends Region {
  id: number;
  score: number;
  group: string;
  verdict: Verdict | null;
  accepted_label: string;
}

export interface Page {
  kind: PageKind;
  number: number;
  title: string;
  cards: Card[];
}

export interface Job {
  description: string;
  state: "running" | "cancelling" | "done" | "cancelled" | "failed";
  fraction: number | null;
  error: string;
}

export interface Status {
  revision: string;
  jobs: Partial<Record<JobKind, Job>>;
}

export interface Overview {
  version: string;
  root: string;
  project_directory: string;
  max_upload_bytes: number;
  classes: { label: string; count: number }[];
  box_counts: Record<string, number>;
  decision_count: number;
  page_counts: Record<PageKind, number>;
  has_results: boolean;
  can_resume: boolean;
}

export interface TableImport {
  box_ids: string[];
  duplicate_count: number;
  unmatched_files: string[];
}

export interface Estimate {
  threshold: number;
  event_count: number;
  reviewed_count: number;
  precision: number | null;
  precision_low: number;
  precision_high: number;
  corrected_count: number | null;
  corrected_count_low: number;
  corrected_count_high: number;
}

export interface ClassReport {
  label: string;
  threshold: number;
  suggested_threshold: number | null;
  estimates: Estimate[];
}

export interface Report {
  run: string;
  classes: ClassReport[];
  event_count: number;
  recording_count: number;
  seconds: number;
  problems: string[];
  is_outdated: boolean;
}
