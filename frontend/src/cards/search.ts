import type { Region } from "../api/types";
import { navigateTo } from "../state/route";
import { startJob } from "../state/session";

export async function findSimilar(region: Region): Promise<void> {
  await startJob("search/region", { body: region });
  navigateTo("find");
}
