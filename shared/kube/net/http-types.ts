export type Headers = Record<string, string | string[]>;

export interface TransportRequest {
  method: string;
  path: string;
  headers: Headers;
  body?: string;
  signal: AbortSignal;
  /**
   * For a request that stays open. It is called when its connection stops answering, and when it answers
   * again.
   */
  onConnectionHealth?: (answering: boolean) => void;
}

export interface TransportResponse {
  status: number;
  retryAfter: string | undefined;
  body: AsyncIterable<Buffer>;
}
