import { Component, type ReactNode } from "react";
import { Failed } from "../design/states";

/** Keeps the shell alive when a page throws, or when its code is gone after an upgrade. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  render() {
    return this.state.error ? <Failed error={this.state.error} retry={() => location.reload()} /> : this.props.children;
  }
}
