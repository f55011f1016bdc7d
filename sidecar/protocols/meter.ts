import { countInputTokens } from '../../pricing/billing-units.ts';
import { NO_USAGE, type Usage } from '../../pricing/usage.ts';
import { BYTES_PER_TOKEN, type UsageEstimate } from './usage-estimate.ts';

/** Tracks one attempt's usage: the provider's report if there is one, otherwise an estimate from observed output. */
export class UsageMeter {
  /** Ids of the state that the request created at the provider, such as a stored response. */
  storedIds: Set<string> | undefined;
  /** The reported images, characters or seconds are exact, even if the token counts are estimates. */
  hasExactUnits = false;
  #report: Usage | undefined;
  #isReportFinal = false;
  #observedBytes = 0;

  /** Reports are cumulative, so each replaces the previous one. */
  reportUsage(usage: Usage, isFinal: boolean): void {
    this.#report = usage;
    this.#isReportFinal = isFinal;
  }

  /** Records a chunk of generated text, counted as at least one token. */
  observeOutput(text: string): void {
    this.#observedBytes += Math.max(BYTES_PER_TOKEN, Buffer.byteLength(text));
    this.#isReportFinal = false;
  }

  get hasBillableUsage(): boolean {
    return this.#report !== undefined || this.#observedBytes > 0;
  }

  get isExact(): boolean {
    return this.#isReportFinal;
  }

  getUsage(estimate: UsageEstimate, maxOutputTokens: number): Usage {
    const report = this.#report;
    if (report && this.#isReportFinal) return report;
    const observedTokens = Math.min(Math.ceil(this.#observedBytes / BYTES_PER_TOKEN), maxOutputTokens);
    // The output count in a non-final report is only a placeholder.
    const output = Math.max(report?.output ?? 0, observedTokens);
    if (report && countInputTokens(report) > 0) return { ...report, output };
    const { estimatedInputTokens, images, characters, seconds, priceContext } = estimate;
    return { images, characters, seconds, priceContext, ...report, ...NO_USAGE, input: estimatedInputTokens, output };
  }
}
