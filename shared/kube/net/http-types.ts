export interface TransportRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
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
