export interface Socket {
  send(text: string): void;
  close(): void;
}

export interface SocketListener {
  onText(text: string): void;
  /** Called once when the socket closes, but not after `close()`. `status` is the HTTP status of a refused upgrade. */
  onClose(cause: { status?: number; detail: string }): void;
}

/** Opens a WebSocket. What is sent before it is open is dropped. */
export type Dial = (url: string, headers: Record<string, string>, listener: SocketListener) => Socket;
